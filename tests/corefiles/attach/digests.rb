# Repeats one computation in threads and in children until a line arrives; "sound" if it never differed.
require "digest"
require "json"
require "zlib"

def digest
  rows = JSON.parse(JSON.generate(Array.new(900) { |number| { id: number, text: "x" * number } }))
  Digest::SHA256.digest(Zlib.inflate(Zlib.deflate(rows.inspect)))
end

def repeat
  is_sound = true
  is_sound &&= yield until IO.select([$stdin], nil, nil, 0)
  is_sound
end

EXPECTED = digest
threads = Array.new(2) { Thread.new { repeat { digest == EXPECTED } } }
$stdout.sync = true
puts "ready"
is_sound = repeat { Process.wait2(fork { exit!(digest == EXPECTED) })[1].success? }
puts is_sound && threads.all?(&:value) ? "sound" : "harmed"
