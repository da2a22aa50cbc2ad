# Run by Ruby, it pushes the jobs that its arguments name. Loaded by Sidekiq, it runs them.
require "sidekiq"

if ENV["STORE"]
  require_relative "../../../../examples/recorders/sidekiq"
  Workaudit.record(Redis.new(url: ENV["STORE"]))
end
Sidekiq.log_formatter = Sidekiq::Logger::Formatters::JSON.new if ENV["AS_JSON"]
Sidekiq.options.merge!(poll_interval_average: 0.2)
Redis.silence_deprecations = true
$stdout.sync = true

module Shop
  class Step
    include Sidekiq::Worker
    TURN = Mutex.new
    sidekiq_retry_in { 1 }

    def perform
      logger.info("done")
      logger.info("charging #{jid}: SECRET")
      is_first = !File.exist?(jid)
      File.write(jid, "")
      raise "declined" if jid == "broken" || (jid == "flaky" && is_first)
      TURN.synchronize { sleep 0.3 } if jid == "twice"
      sleep 600 if jid == "killed"
    end
  end
end

if $PROGRAM_NAME == __FILE__
  ARGV.each do |jid|
    queue = %w[waiting purged].include?(jid) ? jid : "default"
    Sidekiq::Client.push("class" => Shop::Step, "args" => [], "jid" => jid, "retry" => (jid == "flaky") ? 1 : 0, "queue" => queue)
  end
end
