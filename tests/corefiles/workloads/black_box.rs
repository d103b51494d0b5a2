/// Hides a value from the optimizer. Debian 12's rustc has no `std::hint::black_box` yet.
#[inline(always)]
fn black_box<T>(value: T) -> T {
    unsafe { std::arch::asm!("/* {0} */", in(reg) &value, options(nostack)) };
    value
}
