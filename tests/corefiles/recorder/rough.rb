# Calls malloc without the lock while the collector moves code, native threads are reused, the
# process forks, and the interpreter ends.
require 'fiddle'

$VERBOSE = nil
def function(name, *types)
  Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], types, Fiddle::TYPE_INT)
end
COMPILE = function('regcomp', Fiddle::TYPE_VOIDP, Fiddle::TYPE_VOIDP, Fiddle::TYPE_INT)
RELEASE = function('regfree', Fiddle::TYPE_VOIDP)
PATTERN = Fiddle::Pointer.malloc(32).tap { |text| text[0, 14] = "(a|b|c){1,60}\0" }

def recurse(depth)
  depth.zero? ? 'r' * 1000 : recurse(depth - 1)
end

2.times do
  Thread.new do
    compiled = Fiddle::Pointer.malloc(1024)
    # Each call spends long outside the lock, and allocates all the time.
    loop { eval('COMPILE.call(compiled, PATTERN, 1); RELEASE.call(compiled)') }
  end
end
trap('USR1') { 's' * 1000 }
6.times do |turn|
  Array.new(3) { Thread.new { 't' * 1000 } }.each(&:join)
  ObjectSpace.define_finalizer(Object.new, proc { 'f' * 1000 })
  GC.respond_to?(:compact) ? GC.compact : GC.start
  Process.kill('USR1', Process.pid)
  eval("'e' * 1000", nil, 'x' * 700 + turn.to_s)
  Enumerator.new { |out| out << recurse(300) }.next
  Process.wait(fork { Thread.new { 'c' * 1000 }.join; exit!(0) })
  raise 'the child failed' unless $?.success?
end
at_exit { puts recurse(5).size }
