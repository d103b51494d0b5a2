# Repeats one computation, also in children, until a line arrives; "sound" if it never differed.
use strict;
use POSIX ();

sub digest {
    my %rows = map { $_ => "x" x $_ } 1 .. 900;
    return unpack "%32C*", join ",", map { "$_=$rows{$_}" } sort keys %rows;
}

my ($expected, $is_sound, $input) = (digest(), 1, "");
vec($input, 0, 1) = 1;
$| = 1;
print "ready\n";
until (select(my $ready = $input, undef, undef, 0) > 0) {
    my $child = fork // die;
    POSIX::_exit(digest() != $expected) unless $child;
    $is_sound &&= digest() == $expected for 1 .. 5;
    $is_sound = 0 unless waitpid($child, 0) == $child && $? == 0;
}
print $is_sound ? "sound\n" : "harmed\n";
