//! Picks vector instructions at run time, so that one binary is fast on every processor.

/// Runs `work` as compiled for AVX2 and its contemporaries, where the processor has them. That
/// reaches only what is inlined into it. No result may depend on the choice.
#[inline(always)]
pub fn with_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the processor has every feature that the function is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
