//! The processor's vectors, as far as a product needs them.

use half::f16;
use half::slice::HalfFloatSliceExt;
use library_kernels::element::Real;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

/// What is summed. As a factor, an `i32` holds two 16-bit numbers that are neighbours along K.
pub trait Item: Copy + Default + 'static {
    const REAL: Real;
    fn of(number: f64) -> Self;
    fn number(self) -> f64;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// The sum plus the product of two factors.
    fn accumulate(self, a: Self, b: Self) -> Self;
}

macro_rules! floats {
    ($($type:ty: $real:ident),*) => {$(
        impl Item for $type {
            const REAL: Real = Real::$real;
            #[inline(always)]
            fn of(number: f64) -> Self { number as Self }
            #[inline(always)]
            fn number(self) -> f64 { self.into() }
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self + other }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self * other }
            #[inline(always)]
            fn accumulate(self, a: Self, b: Self) -> Self { a.mul_add(b, self) }
        }
    )*};
}
floats!(f32: F32, f64: F64);

impl Item for i32 {
    const REAL: Real = Real::I32;

    #[inline(always)]
    fn of(number: f64) -> Self {
        number as Self
    }

    #[inline(always)]
    fn number(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    #[inline(always)]
    fn accumulate(self, a: Self, b: Self) -> Self {
        self.plus(Self::from(a as i16) * Self::from(b as i16) + (a >> 16) * (b >> 16))
    }
}

/// # Safety
/// Each method needs the type's instructions, and a pointer must be valid for a whole vector.
#[allow(clippy::missing_safety_doc)]
pub trait Vector: Copy {
    type Item: Item;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Item>();
    /// How many vectors of each of six columns fit in the registers.
    const TALL: usize;

    unsafe fn splat(item: Self::Item) -> Self;
    unsafe fn plus(self, other: Self) -> Self;
    unsafe fn accumulate(self, a: Self, b: Self) -> Self;

    /// Runs a closure, which must be marked to be inlined, as a function of its own with this vector's instructions.
    #[inline(always)]
    unsafe fn apart(work: impl FnOnce()) {
        work();
    }

    #[inline(always)]
    unsafe fn load(from: *const Self::Item) -> Self {
        // SAFETY: the caller's promise.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Item) {
        // SAFETY: the caller's promise.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    unsafe fn widen(halves: &[f16], to: &mut [f32]) {
        halves.convert_to_f32_slice(to);
    }
}

/// The compiler turns these into AArch64's vectors.
impl<T: Item, const N: usize> Vector for [T; N] {
    type Item = T;
    const TALL: usize = 4;

    #[inline(always)]
    unsafe fn splat(item: T) -> Self {
        [item; N]
    }

    #[inline(always)]
    unsafe fn plus(self, other: Self) -> Self {
        std::array::from_fn(|at| self[at].plus(other[at]))
    }

    #[inline(always)]
    unsafe fn accumulate(self, a: Self, b: Self) -> Self {
        std::array::from_fn(|at| self[at].accumulate(a[at], b[at]))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::*;

    macro_rules! vectors {
        ($($type:ty: $item:ty, $tall:expr, $features:literal, $splat:ident, $plus:ident, |$sum:ident, $a:ident, $b:ident| $accumulated:expr;)*) => {$(
            impl Vector for $type {
                type Item = $item;
                const TALL: usize = $tall;

                #[inline(never)]
                #[target_feature(enable = $features)]
                unsafe fn apart(work: impl FnOnce()) {
                    work();
                }

                #[inline(always)]
                unsafe fn splat(item: $item) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { $splat(item) }
                }

                #[inline(always)]
                unsafe fn plus(self, other: Self) -> Self {
                    // SAFETY: the caller's promise.
                    unsafe { $plus(self, other) }
                }

                #[inline(always)]
                unsafe fn accumulate(self, $a: Self, $b: Self) -> Self {
                    let $sum = self;
                    // SAFETY: the caller's promise.
                    unsafe { $accumulated }
                }

                #[inline(always)]
                unsafe fn widen(halves: &[f16], to: &mut [f32]) {
                    let ((halves, rest), (to, after)) = (halves.as_chunks::<8>(), to.as_chunks_mut::<8>());
                    for (halves, to) in halves.iter().zip(to) {
                        prefetch(halves.as_ptr().wrapping_add(1024));
                        // SAFETY: both have eight numbers, and F16C comes with each of these vectors.
                        unsafe { _mm256_cvtph_ps(_mm_loadu_si128(halves.as_ptr().cast())).store(to.as_mut_ptr()) }
                    }
                    if !rest.is_empty() {
                        rest.convert_to_f32_slice(after);
                    }
                }
            }
        )*};
    }

    vectors! {
        __m256: f32, 2, "avx2,fma,f16c", _mm256_set1_ps, _mm256_add_ps, |sum, a, b| _mm256_fmadd_ps(a, b, sum);
        __m256d: f64, 2, "avx2,fma,f16c", _mm256_set1_pd, _mm256_add_pd, |sum, a, b| _mm256_fmadd_pd(a, b, sum);
        __m256i: i32, 2, "avx2,fma,f16c", _mm256_set1_epi32, _mm256_add_epi32, |sum, a, b| sum.plus(_mm256_madd_epi16(a, b));
        __m512: f32, 4, "avx512bw", _mm512_set1_ps, _mm512_add_ps, |sum, a, b| _mm512_fmadd_ps(a, b, sum);
        __m512d: f64, 4, "avx512bw", _mm512_set1_pd, _mm512_add_pd, |sum, a, b| _mm512_fmadd_pd(a, b, sum);
        __m512i: i32, 4, "avx512bw,avx512vnni", _mm512_set1_epi32, _mm512_add_epi32, |sum, a, b| _mm512_dpwssd_epi32(sum, a, b);
    }
}

/// Work that is compiled for each vector.
pub trait Task {
    /// # Safety
    /// Its operands are in the host's memory, and the processor has the vector's instructions.
    unsafe fn run<V: Vector>(&mut self);
}

unsafe fn run<V: Vector>(task: &mut impl Task) {
    // SAFETY: the caller's promise.
    unsafe {
        V::apart(
            #[inline(always)]
            || task.run::<V>(),
        )
    }
}

/// The CPU device needs at least AVX2, and `ZLUDA_CPU_ISA` can hold it to that.
#[cfg(target_arch = "x86_64")]
static HAS_AVX512: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    is_x86_feature_detected!("avx512bw")
        && !std::env::var("ZLUDA_CPU_ISA").is_ok_and(|it| it == "avx2")
});

/// Runs a task with the widest vectors of `f32` or `f64`.
///
/// # Safety
/// The task's operands are in the host's memory.
pub unsafe fn run_on_floats(sums: Real, task: &mut impl Task) {
    // SAFETY: the caller's promise, and the processor was asked for the instructions.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        match (sums, *HAS_AVX512) {
            (Real::F32, true) => run::<__m512>(task),
            (Real::F32, false) => run::<__m256>(task),
            (_, true) => run::<__m512d>(task),
            (_, false) => run::<__m256d>(task),
        }
        #[cfg(not(target_arch = "x86_64"))]
        match sums {
            Real::F32 => run::<[f32; 4]>(task),
            _ => run::<[f64; 2]>(task),
        }
    }
}

/// The same with vectors of `i32`.
pub unsafe fn run_on_integers(task: &mut impl Task) {
    // SAFETY: the caller's promise, and the processor was asked for the instructions.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        match *HAS_AVX512 && is_x86_feature_detected!("avx512vnni") {
            true => run::<__m512i>(task),
            false => run::<__m256i>(task),
        }
        #[cfg(not(target_arch = "x86_64"))]
        run::<[i32; 4]>(task);
    }
}

/// Asks for a line of memory that will soon be read.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it takes any address.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}

#[inline(always)]
pub fn transposed<T: Item>(rows: [[T; 4]; 4]) -> [[T; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() == 4 {
        // SAFETY: both types are 16 words, and every x86-64 processor has SSE.
        unsafe {
            let [mut a, mut b, mut c, mut d] = std::mem::transmute_copy(&rows);
            _MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d);
            return std::mem::transmute_copy(&[a, b, c, d]);
        }
    }
    std::array::from_fn(|column| rows.map(|row| row[column]))
}
