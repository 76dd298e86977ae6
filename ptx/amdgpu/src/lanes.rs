//! Cross-lane operations and barriers.

use crate::Generation;
use crate::function::Emitter;
use ptx_ir::{Op, Order, Scope, Value, eval};
use ptx_llvm::{Ty, Val};

// DPP controls, which move values within rows of 16 lanes.
const ROW_SHIFT_LEFT: u32 = 0x100;
const ROW_SHIFT_RIGHT: u32 = 0x110;
const ROW_SHARE: u32 = 0x150;
const ROW_XOR: u32 = 0x160;

/// For each lane of a warp, the lane that it reads.
type Pattern = [u32; 32];

fn follows(pattern: &Pattern, rule: impl Fn(u32) -> u32) -> bool {
    pattern
        .iter()
        .zip(0..)
        .all(|(&from, lane)| from == rule(lane))
}

impl Emitter<'_> {
    pub fn lanes(&mut self, value: Value, args: &[Val]) -> Option<Val> {
        let inst = &self.function[value];
        Some(match inst.op {
            Op::LaneId => {
                let lane = self.wave_lane();
                self.w.binary("and", &lane, &Val::i32(31))
            }
            Op::Ballot if self.gpu.wave_lanes() == 32 => self.wave_ballot(&args[0]),
            Op::Ballot => {
                let (all, first) = (self.wave_ballot(&args[0]), self.first_lane_of_warp());
                let first = self.w.cast("zext", &first, Ty::I64);
                let own = self.w.binary("lshr", &all, &first);
                self.w.cast("trunc", &own, Ty::I32)
            }
            Op::WaveAll => {
                let fails = self.w.binary("xor", &args[0], &Val::bool(true));
                let failing = self.wave_ballot(&fails);
                self.w
                    .compare("icmp eq", &failing, &Val::constant(failing.ty, 0))
            }
            Op::WaveCount => {
                let here = self.wave_ballot(&Val::bool(true));
                let count = self.w.overloaded("ctpop", &[here]);
                self.w.cast("trunc", &count, Ty::I32)
            }
            Op::Shuffle => match self
                .pattern(inst.args[1])
                .and_then(|pattern| self.shuffle_by_pattern(&args[0], &pattern))
            {
                Some(result) => result,
                None => {
                    let first = self.first_lane_of_warp();
                    let lane = self.w.binary("or", &args[1], &first);
                    self.permute(&args[0], &lane)
                }
            },
            Op::WaveShuffle => self.permute(&args[0], &args[1]),
            Op::WarpFence => {
                self.hold_loads();
                self.w.statement("fence syncscope(\"wavefront\") acq_rel");
                self.amdgcn("wave.barrier", Ty::VOID, &[])
            }
            Op::Barrier => {
                match self.barriers.releases_global(value) {
                    true => self.fence(Order::Release, Scope::Block),
                    false => self.release_shared(),
                };
                self.amdgcn("s.barrier", Ty::VOID, &[]);
                if self.barriers.acquire_global() {
                    self.fence(Order::Acquire, Scope::Block)
                } else {
                    // Shared memory has no cache to invalidate, so only the compiler needs holding back.
                    self.w
                        .value(Ty::VOID, "fence syncscope(\"wavefront\") acquire")
                }
            }
            _ => return None,
        })
    }

    fn permute(&mut self, value: &Val, wave_lane: &Val) -> Val {
        self.open_reads += 1;
        let bytes = self.w.binary("shl", wave_lane, &Val::i32(2));
        self.amdgcn("ds.bpermute", Ty::I32, &[bytes, value.clone()])
    }

    pub fn wave_lane(&mut self) -> Val {
        let low = self.amdgcn("mbcnt.lo", Ty::I32, &[Val::i32(!0), Val::i32(0)]);
        if self.gpu.wave_lanes() == 32 {
            low
        } else {
            self.amdgcn("mbcnt.hi", Ty::I32, &[Val::i32(!0), low])
        }
    }

    fn first_lane_of_warp(&mut self) -> Val {
        let lane = self.wave_lane();
        self.w
            .binary("and", &lane, &Val::i32(self.gpu.wave_lanes() - 32))
    }

    fn wave_ballot(&mut self, holds: &Val) -> Val {
        let ty = Ty::int(self.gpu.wave_lanes());
        self.amdgcn(&format!("ballot.{ty}"), ty, std::slice::from_ref(holds))
    }

    /// The value in `lane`, if it depends only on the lane index.
    fn in_lane(&self, value: Value, lane: u32, depth: u32) -> Option<u64> {
        let inst = &self.function[value];
        match inst.op {
            Op::Const(bits) => Some(bits),
            Op::LaneId => Some(lane.into()),
            op => {
                let args = inst
                    .args
                    .iter()
                    .map(|&arg| self.in_lane(arg, lane, depth.checked_sub(1)?))
                    .collect::<Option<Vec<_>>>()?;
                eval::evaluate(op, inst.ty, self.function[*inst.args.first()?].ty, &args)
            }
        }
    }

    fn pattern(&self, from: Value) -> Option<Pattern> {
        (0..32)
            .map(|lane| Some(self.in_lane(from, lane, 6)? as u32 & 31))
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()
    }

    /// A DPP move. A lane that would read outside its row gets `fallback`, if there is one.
    fn within_rows(&mut self, value: &Val, control: u32, fallback: Option<&Val>) -> Val {
        let old = fallback.cloned().unwrap_or_else(|| Val::i32(0));
        let args = [
            old,
            value.clone(),
            Val::i32(control),
            Val::i32(15),
            Val::i32(15),
            Val::bool(fallback.is_none()),
        ];
        self.amdgcn("update.dpp.i32", Ty::I32, &args)
    }

    /// A cheaper instruction than `ds_bpermute` for this constant pattern, if there is one.
    fn shuffle_by_pattern(&mut self, value: &Val, pattern: &Pattern) -> Option<Val> {
        let (is_rdna, first) = (self.gpu.generation >= Generation::Gfx10, pattern[0]);
        let back = 15_u32.saturating_sub(pattern[15]);
        // With this a lane reads `lane & keep ^ first`.
        let keep = (0..5)
            .map(|bit| (pattern[1 << bit] ^ first) & 1 << bit)
            .sum::<u32>();
        let is_bitwise = follows(pattern, |lane| lane & keep ^ first);
        Some(match () {
            () if follows(pattern, |lane| lane & 28 | pattern[lane as usize % 4] & 3) => self
                .within_rows(
                    value,
                    (0..4).map(|lane| pattern[lane] << (2 * lane)).sum(),
                    None,
                ),
            () if is_rdna && is_bitwise && keep == 0 => {
                self.amdgcn("readlane", Ty::I32, &[value.clone(), Val::i32(first)])
            }
            () if is_rdna && is_bitwise && keep == 31 && first < 16 => {
                self.within_rows(value, ROW_XOR + first, None)
            }
            () if is_rdna && is_bitwise && keep == 16 && first < 16 => {
                self.within_rows(value, ROW_SHARE + first, None)
            }
            () if is_rdna
                && follows(pattern, |lane| {
                    !lane & 16 | pattern[lane as usize % 16] & 15
                }) =>
            {
                let [low, high] = [0, 8].map(|start| {
                    Val::i32(
                        (0..8)
                            .map(|lane| (pattern[start + lane] & 15) << (4 * lane))
                            .sum(),
                    )
                });
                self.amdgcn(
                    "permlanex16",
                    Ty::I32,
                    &[
                        value.clone(),
                        value.clone(),
                        low,
                        high,
                        Val::bool(false),
                        Val::bool(true),
                    ],
                )
            }
            () if first < 16
                && follows(pattern, |lane| {
                    if lane % 16 + first < 16 {
                        lane + first
                    } else {
                        lane
                    }
                }) =>
            {
                self.within_rows(value, ROW_SHIFT_LEFT + first, Some(value))
            }
            () if follows(
                pattern,
                |lane| if lane % 16 >= back { lane - back } else { lane },
            ) =>
            {
                self.within_rows(value, ROW_SHIFT_RIGHT + back, Some(value))
            }
            () if is_bitwise => self.amdgcn(
                "ds.swizzle",
                Ty::I32,
                &[value.clone(), Val::i32(keep | first << 10)],
            ),
            () => return None,
        })
    }
}
