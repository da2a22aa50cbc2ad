"""When messages are due, and how they reach a channel."""

import logging
import re
from datetime import timedelta

import pytest
from apprise.plugins.custom_json import NotifyJSON
from hypothesis import given
from hypothesis import strategies as st

from harness import T0
from webhook import TOKEN, webhook
from workaudit.watch import channels, news
from workaudit.watch.home import Folder
from workaudit.watch.news import Problem, as_text
from workaudit.watch.notifier import Notifier
from workaudit.watch.services import service_at
from workaudit.watch.telling import MOST_AT_ONCE, Concern, Message, News, tell


def said(*steps):
    """Each step is the minutes since the start, and each concern's size, or that and the minute of its newest id."""
    told, titles = [], []
    for minutes, sizes in steps:
        concerns = [
            Concern((name,), name, lambda _: "", T0, size)
            if isinstance(size, int)
            else Concern((name,), name, lambda _: "", T0, size[0], newest=T0 + timedelta(minutes=size[1]))
            for name, size in sizes.items()
        ]
        current = News("", concerns, lambda gone: Message(f"Over: {gone.name[0]}", "", "success"))
        told, messages = tell(told, current, T0 + timedelta(minutes=minutes))
        titles.append(", ".join(message.title for message in messages))
    return titles


def test_a_reminder_comes_only_for_much_growth_or_a_day():
    steps = [(0, {"a": 20}), (1, {"a": 39}), (2, {"a": 40}), (3, {"a": 5}), (1441, {"a": 40}), (1442, {"a": 40})]
    assert said(*steps, (1443, {})) == ["a", "", "Growing: a", "", "", "Still open: a", "Over: a"]
    assert said((0, {"a": 1}), (1, {"a": 10}), (2, {"a": 11})) == ["a", "", "Growing: a"]


def test_new_ids_in_an_open_group_are_told_in_batches():
    assert said((0, {"a": (3, 0)}), (1, {"a": (11, 1)}), (99, {"a": (11, 1)})) == ["a", "Growing: a", ""]
    # More came back than were lost. Or none is newly confirmed, but some have come from another verdict.
    assert said((0, {"a": (9, 0)}), (1, {"a": (2, 1)})) == ["a", "Growing: a"]
    assert said((0, {"a": (9, 0)}), (1, {"a": (2, 0)}), (2, {"a": (3, 0)})) == ["a", "", "Growing: a"]
    trickle = said(*((minute, {"a": (100 + minute, minute)}) for minute in range(100)), (120, {"a": (199, 99)}))
    assert [minute for minute, title in enumerate(trickle) if title] == [0, 1, 3, 7, 15, 30, 60, 90, 100]


def test_what_is_acknowledged_is_quiet_and_not_over_and_pages_again_at_its_end():
    assert said((0, {"a": 3}), (1, {"a": 0}), (2000, {"a": 0}), (2001, {"a": 3})) == ["a", "", "", "a"]
    assert said((0, {"a": 3}), (1, {"a": 0}), (2, {})) == ["a", "", "Over: a"]
    assert said((0, {"a": 0}), (1, {})) == ["", ""]


def test_what_flaps_is_over_only_once_it_stays_away():
    flapping = [(minute, {} if minute % 2 else {"a": 1}) for minute in range(100)]
    titles = said(*flapping, (113, {}), (114, {}), (300, {"a": 1}), (301, {}))
    assert [title for title in titles[:101] if title] == ["a", "Over: a", "a", "Over: a", "a"]
    assert titles[101:] == ["Over: a", "a", "Over: a"]


def test_a_storm_is_a_few_messages():
    opened, _, over = said((0, many := {f"t{n}": 1 for n in range(40)}), (1, many), (2, {}))
    assert opened.count(", ") == over.count(", ") == MOST_AT_ONCE - 1
    assert opened.endswith("33 more at the same time")


@given(st.lists(st.tuples(st.integers(0, 2000), st.dictionaries(st.sampled_from("abc"), st.integers(0, 50)))))
def test_the_last_word_on_what_is_open_is_never_that_it_is_over(gaps):
    steps = [(sum(gap for gap, _ in gaps[: n + 1]), sizes) for n, (_, sizes) in enumerate(gaps)]
    believed = set()
    for (_, sizes), titles in zip(steps, said(*steps), strict=True):
        for title in filter(None, titles.split(", ")):
            if title.startswith("Over"):
                assert title[-1] in believed - sizes.keys()
                believed.remove(title[-1])
            else:
                assert sizes[title[-1]]
                believed.add(title[-1])
        assert {name for name, size in sizes.items() if size} <= believed


@given(st.lists(st.sampled_from([*"@<>!`[]()\n‮ a_1", "here", "everyone", "channel", "123456789"])).map("".join))
def test_users_text_mentions_nobody_and_opens_no_markup(text):
    shown = as_text(text)
    assert shown.isprintable()
    assert not re.search(r"<|`|\]\(|@(here|everyone|channel\b|\d{6})|(^|[\W_])@", shown)


def test_ordinary_ids_stay_as_they_are():
    for text in ("ada@example.com", "rq@127.0.0.1:6379/0", "app.tasks.send_mail", "größe(1)", "com.shop.net.Job"):
        assert as_text(text) == text


def test_an_address_in_an_id_is_no_link():
    assert as_text("see https://a.example/x.y") == "see https[:]//a[.]example/x.y"
    assert as_text("www.a.example a.example/b") == "www[.]a[.]example a[.]example/b"
    assert as_text("EXAMPLE.COM, mailto:a") == "EXAMPLE[.]COM, mailto[:]a"


def test_markup_is_escaped_for_a_service_that_renders_it(hook, tmp_path):
    notifier = Notifier([f"{hook.url}?format=markdown", f"{hook.url}?format=html"], Folder(tmp_path), None)
    notifier.has({"audit": Problem("Broken", "*a* &amp; <!channel>")}.copy)
    notifier.flush()
    markdown, html = (message["message"] for message in hook.received)
    assert "\\*a\\*" in markdown
    assert "&amp;amp;" in html
    assert "<!" not in markdown + html


def test_a_dead_channel_gets_its_messages_later_and_no_other_gets_them_twice(hook, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    with webhook() as other:

        def run(problems):
            notifier = Notifier([hook.url, other.url], Folder(tmp_path), None)
            notifier.has(problems.copy)
            notifier.flush()
            return notifier

        hook.is_dead = True
        assert "channel 1 (JSON)" in str(*run({"audit": Problem("Broken", "x")}).problems.values())
        run({})
        hook.is_dead = False
        run({})
        assert not run({}).problems

    def short(titles):
        return [re.sub(r"workaudit on \S+ ", "", title) for title in titles]

    assert short(hook.titles) == ["Broken", "Over: Broken"]
    assert "when this channel could not be reached" in hook.received[0]["message"]
    unreachable = "Messages do not reach channel 1 (JSON)"
    assert short(other.titles) == ["Broken", unreachable, "Over: Broken", f"Over: {unreachable}"]
    assert TOKEN not in caplog.text + str(other.received) + "".join(path.read_text() for path in tmp_path.iterdir())


def problems(*titles):
    return news.of_problems("job", {title: Problem(title, f"text of {title}") for title in titles})


def test_a_channel_that_stays_dead_keeps_the_last_word_on_each_concern(tmp_path):
    (tmp_path / "told.json").write_text('{"told": ')
    sent = []
    channel = channels.Channel("x", lambda message: not sent.append(message.title), Folder(tmp_path), "told.json")
    for number in range(100):
        channel.hear(problems("first", str(number)))
    channel.flush()
    assert sent == ["workaudit: first", *(f"Over: workaudit: {n}" for n in range(98)), *sent[-2:]]
    assert sent[-2:] == ["workaudit: 99", "Over: workaudit: 98"]


def test_a_refused_message_blocks_no_other_and_goes_without_its_text(tmp_path):
    sent = []

    def send(message):
        is_refused = message.title.startswith("workaudit: never") or "text of long" in message.body
        return not (is_refused or sent.append(message.title.replace("workaudit: ", "")))

    channel, never = channels.Channel("x", send, Folder(tmp_path), None), [f"never{n}" for n in range(4)]
    channel.hear(problems(*never, "long", "good"))
    for _ in range(2 * channels.TRIES):
        channel.flush()
    assert sorted(sent) == ["good", "long"]
    assert "4 messages waiting" in channel.problem.detail
    channel.hear(problems(*never, "long", "good", "later"))
    channel.flush()
    assert sent[2:] == ["later"]
    channel.hear(problems("long", "good", "later"))
    assert channel.flush()
    assert sorted(sent[3:]) == [f"Over: {name}" for name in never]


@pytest.mark.slow
def test_a_long_message_fits_its_channel_and_keeps_its_link(hook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "body_maxlen", 200)
    link = "https://ops.example.com/?source=shop"
    assert service_at(hook.url, 1).send(Message("Title", "é" * 5000, "failure", link))
    assert service_at(hook.url, 1).send(Message("Title", "Body", "failure", link + "p" * 300))
    assert [len(message["message"]) for message in hook.received] == [200, 200]
    assert hook.received[0]["message"].endswith(f"é…\n{link}")
