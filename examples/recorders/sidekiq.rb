# Records Sidekiq's jobs for workaudit. Load it in every process that pushes or runs them, and call
#   Workaudit.record(Redis.new(url: STORE))
# The store should be another Redis than Sidekiq's, so that one failure cannot take both.
require "json"
require "securerandom"
require "sidekiq"
require "sidekiq/job_retry"
require "socket"
require "time"

module Workaudit
  LEASE_SECONDS = Integer(ENV.fetch("WORKAUDIT_LEASE_SECONDS", 60))
  LOCK = Mutex.new

  class << self
    def record(store)
      @store = store
      Sidekiq::Client.prepend(Pushing)
      Sidekiq::JobRetry.prepend(Running)
      Sidekiq.configure_server do |config|
        config.death_handlers << ->(_job, _error) { Thread.current[:workaudit_outcome] = "failed" }
        config.on(:startup) { Thread.new { loop { write({event: "heartbeat", **lease}) && sleep(LEASE_SECONDS / 6.0) } } }
      end
    end

    def now(ahead = 0) = (Time.now + ahead).utc.iso8601(6)

    def lease = {worker_id: @worker_id ||= "#{Socket.gethostname}:#{SecureRandom.hex(4)}", lease_expires_at: now(LEASE_SECONDS)}

    def about(job)
      {work_id: job["jid"], task: (job["wrapped"] || job["class"]).to_s, queue: job["queue"],
       held_in: ["queue:#{job["queue"]}", "schedule", "retry"]}
    end

    # It never raises. Events that the store did not take are reported with the next that it does.
    def write(*events)
      LOCK.synchronize do
        lines = [*events, @dropped].compact.map { |event| JSON.generate({occurred_at: now, **event}) + "\n" }
        @store.xadd("workaudit:events", {events: lines.join})
        @dropped = nil
      rescue
        @dropped ||= {event: "events_dropped", work_id: SecureRandom.uuid, occurred_at: now}
      end
      true
    end
  end

  module Pushing
    # Sidekiq pushes a job again when its time or its retry is due. The mark tells that from a new job.
    private def raw_push(jobs)
      fresh = jobs.reject { |job| job["workaudit"] }.each { |job| job["workaudit"] = true }
      facts = fresh.map { |job| {occurred_at: Workaudit.now, available_at: job["at"] && Time.at(job["at"]).utc.iso8601(6), **Workaudit.about(job)} }
      super.tap { facts.each { |one| Workaudit.write({event: "accepted", **one}, {event: "enqueued", **one}) } }
    end
  end

  module Running
    def global(payload, *)
      run = {attempt_id: SecureRandom.hex(8), **Workaudit.about(JSON.parse(payload))}
      Thread.current[:workaudit_outcome] = "retried"
      Workaudit.write({event: "started", **run, **Workaudit.lease})
      super.tap { Thread.current[:workaudit_outcome] = "completed" }
    ensure
      Workaudit.write({event: Thread.current[:workaudit_outcome], **run}) if run
    end
  end
end
