require "sidekiq"

Redis.silence_deprecations = true

if ENV.key?("SIDEKIQ_REDIS")
  options = JSON.parse(ENV["SIDEKIQ_REDIS"], symbolize_names: true)
  Sidekiq.configure_server { |config| config.redis = options }
  Sidekiq.configure_client { |config| config.redis = options }
end

class Square
  include Sidekiq::Worker

  def perform(number, held)
    scratch = ENV.fetch("SCRATCH")
    File.write("#{scratch}/journal", "#{number}\n", mode: "a")
    sleep 0.02 while held && File.exist?("#{scratch}/hold")
  end
end
