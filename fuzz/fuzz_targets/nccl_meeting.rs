#![no_main]

use nccl_rendezvous::messages::{Answer, Greeting, LONGEST_GREETING, Secret, Ticket, receive};
use nccl_rendezvous::{Interface, interface};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(ticket) = Ticket::from_bytes(bytes) {
        assert_eq!(Ticket::from_bytes(&ticket.to_bytes()), Some(ticket));
    }
    let _ = receive::<(Secret, Greeting)>(bytes, LONGEST_GREETING);
    let _ = receive::<Answer>(bytes, LONGEST_GREETING);
    let usable = [Interface {
        name: "eth0".into(),
        address: [127, 0, 0, 1].into(),
    }];
    interface::choose(&usable, str::from_utf8(bytes).ok());
});
