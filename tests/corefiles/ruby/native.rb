# Blocks of malloc's that a script keeps, in ways that are no plain pointers, and blocks that it loses.
require "fiddle"

def lose(count)
  # Each address is left behind in a slot that the collector frees.
  Array.new(count) { [Fiddle.malloc(3000)].pack("Q") }.size
end

AS_INTEGERS = Array.new(100) { Fiddle.malloc(5000) }
PACKED = Array.new(100) { Fiddle.malloc(6000) }.pack("Q*")
WRAPPED = Array.new(100) { Fiddle::Pointer.malloc(7000) }
Thread.new { lose(200) }.join
GC.start
if ARGV[0] != "exit"
  $stdout.syswrite("ready\n")
  $stdin.sysread(1)
end
