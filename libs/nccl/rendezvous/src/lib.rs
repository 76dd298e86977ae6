//! How the ranks of a new communicator learn each other's addresses.
//!
//! Whoever makes the unique id hosts a meeting. Each rank tells the host its address, and gets those of all.
//! The host then closes its port, and none of the program's data passes here.
#![forbid(unsafe_code)]

pub mod interface;
pub mod messages;

pub use interface::Interface;
pub use messages::{MOST_RANKS, Ticket};

use messages::{Answer, Greeting, LONGEST_GREETING, Secret, receive, send};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

/// A rank that died before it came can't be told from one that is late.
const JOINING_TIME: Duration = Duration::from_secs(30 * 60);
const MESSAGE_TIME: Duration = Duration::from_secs(10);
const NAP: Duration = Duration::from_millis(50);
/// The secret of a meeting at `NCCL_COMM_ID`, for which the ranks share nothing else.
const PUBLIC: Secret = [0; 2];

pub fn setting(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Ticket {
    /// Hosts a meeting, unless `NCCL_COMM_ID` says where rank 0 is to do that.
    pub fn new() -> io::Result<Self> {
        if let Some(named) = setting("NCCL_COMM_ID") {
            let host = named.to_socket_addrs().ok().and_then(|mut all| all.next());
            let invalid = || io::Error::other(format!("NCCL_COMM_ID={named:?} is not HOST:PORT"));
            let host = host.ok_or_else(invalid)?;
            return Ok(Self {
                host,
                secret: PUBLIC,
            });
        }
        Self::host((Interface::chosen()?.address, 0).into(), random_secret())
    }

    fn host(address: SocketAddr, secret: Secret) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        let host = listener.local_addr()?;
        let thread = thread::Builder::new().name("zluda-meeting".into());
        thread.spawn(move || serve(listener, secret))?;
        Ok(Self { host, secret })
    }

    /// Gives each rank's address, once all have come. `InvalidInput` means that they disagree.
    pub fn join(
        &self,
        rank: usize,
        size: usize,
        address: Vec<u8>,
        gives_up: &dyn Fn() -> bool,
    ) -> io::Result<Vec<Vec<u8>>> {
        if self.secret == PUBLIC && rank == 0 {
            Self::host(self.host, PUBLIC)?;
        }
        let start = Instant::now();
        let keep_waiting = || match () {
            () if gives_up() => Err(io::Error::other("it was aborted")),
            () if start.elapsed() > JOINING_TIME => Err(io::Error::new(
                ErrorKind::TimedOut,
                "not all of them came within 30 minutes",
            )),
            () => Ok(()),
        };
        let stream = loop {
            match TcpStream::connect_timeout(&self.host, MESSAGE_TIME) {
                // Rank 0 may not have started yet.
                Err(_) if self.secret == PUBLIC => keep_waiting().map(|()| thread::sleep(NAP))?,
                other => break other?,
            }
        };
        send(
            &stream,
            &(
                self.secret,
                Greeting::Join {
                    rank,
                    size,
                    address,
                },
            ),
        )?;
        stream.set_read_timeout(Some(NAP))?;
        while let Err(error) = stream.peek(&mut [0]) {
            match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted => {
                    keep_waiting()?
                }
                _ => return Err(error),
            }
        }
        stream.set_read_timeout(Some(MESSAGE_TIME))?;
        match receive::<Answer>(&stream, LONGEST_GREETING * size as u64)? {
            Ok(addresses) if addresses.len() == size => Ok(addresses),
            Ok(_) => Err(ErrorKind::InvalidData.into()),
            Err(why) => Err(io::Error::new(ErrorKind::InvalidInput, why)),
        }
    }

    /// Ends a meeting that is not needed.
    pub fn dismiss(&self) {
        if self.secret != PUBLIC
            && let Ok(stream) = TcpStream::connect_timeout(&self.host, MESSAGE_TIME)
        {
            // If it fails, the meeting is over anyway.
            _ = send(stream, &(self.secret, Greeting::Dismiss));
        }
    }
}

/// The standard library seeds its hashers from the system's source of randomness.
fn random_secret() -> Secret {
    [0, 1].map(|word| RandomState::new().hash_one(word) | 1)
}

fn serve(listener: TcpListener, secret: Secret) -> io::Result<()> {
    let (mut guests, mut addresses, mut expected) = (Vec::new(), BTreeMap::new(), None);
    let answer: Answer = loop {
        let (stream, _) = listener.accept()?;
        stream.set_read_timeout(Some(MESSAGE_TIME))?;
        stream.set_write_timeout(Some(MESSAGE_TIME))?;
        let greeting = receive::<(Secret, Greeting)>(&stream, LONGEST_GREETING);
        let (rank, size, address) = match greeting.ok().filter(|it| it.0 == secret) {
            Some((
                _,
                Greeting::Join {
                    rank,
                    size,
                    address,
                },
            )) => (rank, size, address),
            Some((_, Greeting::Dismiss)) => return Ok(()),
            None => continue,
        };
        guests.push(stream);
        let expected = *expected.get_or_insert(size);
        if size != expected || rank >= size {
            break Err(format!(
                "rank {rank} counts {size} ranks, but another counts {expected}"
            ));
        }
        if addresses.insert(rank, address).is_some() {
            break Err(format!("two of them claim to be rank {rank}"));
        }
        if addresses.len() == size {
            break Ok(addresses.into_values().collect());
        }
    };
    drop(listener);
    // The others find out for themselves that a rank has gone.
    guests.iter().for_each(|guest| _ = send(guest, &answer));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meeting() -> Ticket {
        let ticket = Ticket::host(([127, 0, 0, 1], 0).into(), random_secret()).unwrap();
        Ticket::from_bytes(&ticket.to_bytes()).unwrap()
    }

    fn meet(ticket: Ticket, claims: [(usize, usize); 2]) -> [Result<Vec<Vec<u8>>, ErrorKind>; 2] {
        let join = |(rank, size)| {
            thread::spawn(move || ticket.join(rank, size, vec![rank as u8], &|| false))
        };
        claims
            .map(join)
            .map(|it| it.join().unwrap().map_err(|error| error.kind()))
    }

    #[test]
    fn ranks_meet_despite_a_stranger() {
        let ticket = meeting();
        let stranger = Ticket {
            secret: [1, 2],
            ..ticket
        };
        assert!(stranger.join(0, 1, vec![], &|| false).is_err());
        let all = Ok(vec![vec![0], vec![1]]);
        assert_eq!(meet(ticket, [(1, 2), (0, 2)]), [all.clone(), all]);
    }

    #[test]
    fn ranks_that_disagree_are_all_told() {
        for claims in [[(0, 2), (0, 2)], [(0, 2), (1, 3)]] {
            let refusal = Err(ErrorKind::InvalidInput);
            assert_eq!(meet(meeting(), claims), [refusal.clone(), refusal]);
        }
    }

    #[test]
    fn a_lonely_rank_can_give_up() {
        assert!(meeting().join(0, 2, vec![], &|| true).is_err());
    }
}
