//! Which differences a kernel's instructions explain.

use launch_compare::{Description, Kind, Launch, Leeway, Outcome, Ptx, Region, Verdict, judge};
use std::sync::Arc;

const COUNT: usize = 256;

/// The body has a float in `%f1` and an integer in `%r1`, and pointers to two regions in `%a` and `%b`.
fn launch(body: &str) -> Launch {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .func (.param .f32 out) root(.param .f32 in) {{
            .reg .f32 %f; ld.param.f32 %f, [in]; sqrt.approx.f32 %f, %f; st.param.f32 [out], %f; ret;
        }}
        .entry k(.param .u64 a, .param .u64 b) {{
            .reg .b64 %a, %b, %c; .reg .f32 %f<4>; .reg .b32 %r<4>; .reg .pred %p; .shared .b32 s;
            ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.global.f32 %f1, [%b]; mov.u32 %r1, %tid.x;
            {body}
        }}"
    );
    let addresses = [1_u64 << 40, 2 << 40];
    let region = |address| Region {
        address,
        bytes: 4 * COUNT as u64,
        kind: Kind::Device,
    };
    Launch {
        ptx: Arc::new(Ptx(vec![text])),
        description: Description {
            kernel: "k".into(),
            grid: [1; 3],
            block: [COUNT as u32, 1, 1],
            arguments: addresses.map(u64::to_le_bytes).concat(),
            regions: addresses.map(region).into(),
            ..Description::default()
        },
        contents: vec![vec![0; 4 * COUNT]; 2],
    }
}

/// The CPU has filled the first region with 100.0, and the GPU has put `value` in some places instead.
fn verdict(body: &str, value: f32, places: usize) -> Verdict {
    let launch = launch(body);
    let outcome = |places: usize| {
        let values = (0..COUNT).map(|at| if at < places { value } else { 100.0 });
        let contents = vec![
            values.flat_map(f32::to_le_bytes).collect(),
            launch.contents[1].clone(),
        ];
        Outcome::new("a device", &launch, Ok(contents))
    };
    let leeway = Leeway::of(&launch.ptx.link().unwrap(), 0).unwrap();
    judge(&launch, [&outcome(places), &outcome(0)], || {
        Ok::<_, ()>(&leeway)
    })
    .unwrap()
}

fn differs(body: &str, value: f32, places: usize) -> bool {
    matches!(verdict(body, value, places), Verdict::Differs(_))
}

const NEXT: f32 = 100_f32.next_up();

#[test]
fn integers_are_exact_even_beside_inexact_floats() {
    let body = "ex2.approx.f32 %f2, %f1; st.global.f32 [%b], %f2; st.global.u32 [%a], %r1;";
    let Verdict::Differs(difference) = verdict(body, NEXT, 1) else {
        panic!()
    };
    let expected = "In memory-0 (1024 bytes, behind the argument at byte 0), 1 value differs:\n  \
                    at byte 0: 0x42c80001, but 0x42c80000 on the CPU";
    assert_eq!(difference.to_string(), expected);
}

#[test]
fn exact_floats_may_differ_in_their_last_bit() {
    let body = "add.f32 %f2, %f1, %f1; st.global.f32 [%a], %f2;";
    assert!(!differs(body, NEXT, COUNT) && differs(body, 100.01, 1) && differs(body, f32::NAN, 1));
}

#[test]
fn approximations_are_followed_through_memory_and_calls() {
    for body in [
        "sin.approx.f32 %f2, %f1;",
        "sin.approx.f32 %f3, %f1; st.shared.f32 [s], %f3; ld.shared.f32 %f2, [s];",
        "{ .param .f32 x; .param .f32 y; st.param.f32 [x], %f1; call (y), root, (x); ld.param.f32 %f2, [y]; }",
    ] {
        for store in [
            "st.global.f32 [%a], %f2;",
            "ld.global.u64 %c, [%b]; st.f32 [%c], %f2;",
        ] {
            let body = format!("{body} {store}");
            assert!(
                !differs(&body, 100.01, COUNT) && differs(&body, 101.0, 1),
                "{body}"
            );
        }
    }
}

#[test]
fn atomic_sums_may_differ_only_if_they_are_of_floats() {
    let sum = "atom.global.add.f32 %f2, [%a], %f1;";
    assert!(!differs(sum, 100.01, 1) && differs(sum, 101.0, 1));
    assert!(differs("atom.global.add.u32 %r2, [%a], %r1;", NEXT, 1));
}

#[test]
fn few_decisions_may_go_the_other_way() {
    let body = "rcp.approx.f32 %f2, %f1; setp.lt.f32 %p, %f2, %f1; @%p bra END; st.global.u32 [%a], %r1; END: ret;";
    assert!(!differs(body, -3.0, 2) && differs(body, -3.0, 20));
    assert!(differs(&body.replace("rcp.approx", "rcp.rn"), -3.0, 1));
}

#[test]
fn only_what_depends_on_a_ticket_is_left_out() {
    let ticket = "atom.global.inc.u32 %r2, [%b], 9; setp.eq.u32 %p, %r2, 0;";
    for body in [
        "st.global.u32 [%a], %r2;",
        "mad.wide.u32 %c, %r2, 4, %a; st.global.u32 [%c], %r1;",
        "@%p bra AWAY; bra END; AWAY: st.global.u32 [%a], %r1; END: ret;",
        "@%p ret; st.global.u32 [%a], %r1;",
    ] {
        let verdict = verdict(&format!("{ticket} {body}"), -3.0, COUNT);
        assert!(matches!(verdict, Verdict::Partly), "{body}");
    }
    let joined = "@%p bra JOIN; st.global.u32 [%b], %r2; JOIN: st.global.u32 [%a], %r1;";
    assert!(differs(&format!("{ticket} {joined}"), NEXT, 1));
}
