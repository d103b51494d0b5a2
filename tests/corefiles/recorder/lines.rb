# Allocates in many ways. A line that ends in a number keeps 50 blocks of about that many bytes.
require 'fiddle'
require 'securerandom'

KEPT = []
COUNT = 50
MALLOC_WITHOUT_LOCK = Fiddle::Function.new(Fiddle::Handle::DEFAULT['malloc'], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_LONG)

class Shop
  def stock(size)
    KEPT << 's' * size # 11000
  end
end

def produce(size)
  Fiber.yield('g' * size) while true # 12000
end

def größe_名前(size)
  KEPT << 'u' * size # 13000
end

def one_thread(size)
  MALLOC_WITHOUT_LOCK.call(size) # 14000
end

def other_thread(size)
  MALLOC_WITHOUT_LOCK.call(size) # 15000
end

def through_library(size)
  KEPT << SecureRandom.random_bytes(size) # 16500
end

def main
  threads = [Thread.new { COUNT.times { one_thread(14_000) } }, Thread.new { COUNT.times { other_thread(15_000) } }]
  fiber = Fiber.new { produce(12_000) }
  COUNT.times do |number|
    Shop.new.stock(11_000)
    KEPT << fiber.resume
    größe_名前(13_000)
    through_library(16_500)
    # Each is freed soon, and a later one takes its addresses.
    eval("KEPT << 'e' * 18_000", nil, "made_#{number / 5}.rb", 1 + number % 5)
    GC.start if number % 5 == 2
    Thread.pass
  end
  threads.each(&:join)
  GC.start
end

if ARGV.include?('fork') && fork
  Process.wait
  exit
end
main
puts "ready #{Process.pid}"
$stdout.flush
$stdin.gets
