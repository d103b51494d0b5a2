# Holds objects in each way that a script can, each way with a class of its own.
#
# Usage: ruby holders.rb [sweeping | compacted]
# Before it is ready, a child writes Ruby's own list of the objects to the file "objects".
require "objspace"

%i[InConstant InGlobal InClassVariable InModuleVariable InStruct InClosure InFrame InFiber InFiberLocal
   InThreadVariable InOutsideVariable InWideObject InOddObject InSharedArray InDefault InSingleton
   Dropped].each { |name| Object.const_set(name, Class.new) }

module Shop
  class Session
    def initialize(number)
      @user = "user-#{number}"
      @history = Array.new(3) { |i| "x" * (900 + i) }
      @facts = { rate: 1.5, "count" => -7, 3 => nil, open: true, kind: :guest }
    end
  end
  SESSIONS = {}
  SINGLE = [nil, InConstant.new].freeze
  @@pool = [InClassVariable.new]
  @registry = { "only" => InModuleVariable.new }
end

module Templates; end
Visit = Struct.new(:path, :payload)
class Wide; end
class Odd; end

def closure
  captured = InClosure.new
  -> { captured }
end

def plant
  3000.times { |number| Shop::SESSIONS["key-#{number}"] = Shop::Session.new(number) }
  0.step(2999, 3) { |number| Shop::SESSIONS.delete("key-#{number}") }
  300.times { |number| Templates.module_eval("def render_#{number}; #{'sleep; ' * 100} end", "mail.erb", 1) }
  $kept = InGlobal.new
  $visit = Visit.new("/", InStruct.new)
  $handler = closure
  $tagged = "text".dup.tap { |text| text.instance_variable_set(:@note, InOutsideVariable.new) }
  $wide = Wide.new.tap { |wide| 100.times { |i| wide.instance_variable_set("@v#{i}", i == 99 ? InWideObject.new : i) } }
  $odd = Array.new(50) { |i| Odd.new.tap { |odd| odd.instance_variable_set("@a#{i}", i == 49 ? InOddObject.new : i) } }
  $queue = (Array.new(200) { |i| i } << InSharedArray.new).tap(&:shift)
  $lookup = Hash.new(InDefault.new)
  $special = Object.new.tap { |special| special.singleton_class.const_set(:SECRET, InSingleton.new) }
end

def worker(started)
  backlog = InFrame.new
  Thread.current[:cache] = InFiberLocal.new
  Thread.current.thread_variable_set(:account, InThreadVariable.new)
  $fiber = Fiber.new { held = [InFiber.new]; Fiber.yield; held }
  $fiber.resume
  started << true
  sleep # the worker waits here
  backlog
end

Thread.new { plant && nil }.join
started = Queue.new
busy = Thread.new { worker(started) }
started.pop
Thread.pass until busy.stop?
GC.start
GC.compact if ARGV[0] == "compacted"
GC.disable
Thread.new { 20_000.times { Dropped.new.instance_variable_set(:@body, "g" * 700) } && nil }.join
if ARGV[0] == "sweeping"
  GC.enable
  GC.start(immediate_sweep: false)
else
  Process.wait(fork { File.open("objects", "w") { |file| ObjectSpace.dump_all(output: file) } && exit! })
end
$stdout.syswrite("ready\n")
$stdin.sysread(1)
