//! Connects every rank to every other, within a deadline.
//!
//! A rank calls those before it and answers those after it. Each handshake has a thread of its
//! own, so a stray or silent client delays nobody. Ranks compare their jobs only once all have
//! met, so that every one of them can name the rank that differs.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam::channel::{Sender, unbounded};

use super::handshake::{self, Hello, Role, TERMS};
use super::{CancelToken, Identity, Secret, Wire};
use crate::Result;
use crate::error::{ClusterError, IoContext};

const POLL: Duration = Duration::from_millis(1);
const RETRY: Duration = Duration::from_millis(20);

/// Where and how a cluster's ranks meet.
pub struct Meeting {
    pub rank: usize,
    pub hosts: Vec<String>,
    pub listener: TcpListener,
    pub secret: Secret,
    pub timeout: Duration,
    /// Whether any of them is beyond loopback.
    pub spans_hosts: bool,
}

/// The two connections to another rank.
pub struct Connection {
    pub rank: usize,
    pub data: Wire,
    pub control: Wire,
}

enum Event {
    Met { hello: Hello, control: bool, stream: Wire },
    Refused { rank: usize },
}

/// What the handshakes' threads need. They give up once it is dropped.
struct Introduction {
    rank: usize,
    identity: Identity,
    secret: Secret,
    encrypts: bool,
    deadline: Instant,
    events: Sender<Event>,
}

impl Meeting {
    /// Starts to listen as `rank` of `hosts`.
    pub fn listen(
        rank: usize,
        hosts: Vec<String>,
        secret: Secret,
        timeout: Duration,
    ) -> Result<Meeting> {
        let address = |host: &String| host.to_socket_addrs().ok()?.next();
        let on_loopback = hosts
            .iter()
            .all(|host| address(host).is_some_and(|address| address.ip().is_loopback()));
        if !on_loopback && secret.is_empty() {
            return Err(ClusterError::NoSecret.into());
        }
        let own = &hosts[rank];
        let listener = match own.rsplit_once(':').and_then(|(_, port)| port.parse().ok()) {
            // A host's own name often leads to loopback, or does not resolve until it is up.
            Some(port) if !on_loopback && own.parse::<SocketAddr>().is_err() => {
                let any: IpAddr = if address(own).is_some_and(|address| address.is_ipv6()) {
                    Ipv6Addr::UNSPECIFIED.into()
                } else {
                    Ipv4Addr::UNSPECIFIED.into()
                };
                TcpListener::bind((any, port))
            }
            _ => TcpListener::bind(own),
        };
        Ok(Meeting {
            rank,
            listener: listener.cannot("listen on", own)?,
            hosts,
            secret,
            timeout,
            spans_hosts: !on_loopback,
        })
    }

    /// Meets every other rank, and requires that they all have this `identity`. Unless `encrypt`
    /// says otherwise, the links are encrypted if they may leave this host.
    pub fn connect(
        self,
        mut identity: Identity,
        encrypt: Option<bool>,
        cancel: &CancelToken,
    ) -> Result<Vec<Connection>> {
        let Meeting { rank, hosts, listener, secret, timeout, spans_hosts } = self;
        let encrypts = encrypt.unwrap_or(spans_hosts);
        identity.iter_mut().for_each(|aspects| aspects.extend(handshake::terms(encrypts)));
        let (events, arrivals) = unbounded();
        let mut identities = BTreeMap::from([(rank, identity.clone())]);
        let ours = Arc::new(Introduction {
            rank,
            identity,
            secret,
            encrypts,
            deadline: Instant::now() + timeout,
            events,
        });
        for (peer, host) in hosts.iter().enumerate().take(rank) {
            for control in [false, true] {
                let ours = Arc::downgrade(&ours);
                let host = host.clone();
                thread::spawn(move || keep_calling(&ours, peer, &host, control));
            }
        }
        listener.set_nonblocking(true).cannot("listen on", &hosts[rank])?;

        let mut streams = BTreeMap::new();
        let others = (0..hosts.len()).filter(|&peer| peer != rank);
        loop {
            let missing: Vec<_> = others
                .clone()
                .filter(|&peer| {
                    [false, true].iter().any(|&control| !streams.contains_key(&(peer, control)))
                })
                .collect();
            if missing.is_empty() || Instant::now() > ours.deadline {
                compare(&identities)?;
                if missing.is_empty() {
                    break;
                }
                return Err(ClusterError::Late { ranks: missing, timeout }.into());
            }
            cancel.check()?;
            if let Ok((stream, _)) = listener.accept() {
                let ours = Arc::clone(&ours);
                // If no thread can be had, the connection closes and a real rank calls again.
                let _ = thread::Builder::new().spawn(move || ours.answer(stream));
            }
            match arrivals.recv_timeout(POLL) {
                Ok(Event::Met { hello, control, stream }) => {
                    streams.insert((hello.rank, control), stream);
                    identities.entry(hello.rank).or_insert(hello.identity);
                }
                Ok(Event::Refused { rank }) => {
                    return Err(ClusterError::WrongSecret { rank }.into());
                }
                Err(_) => {}
            }
        }
        let connection = |rank| {
            Some(Connection {
                rank,
                data: streams.remove(&(rank, false))?,
                control: streams.remove(&(rank, true))?,
            })
        };
        Ok(others.filter_map(connection).collect())
    }
}

fn keep_calling(ours: &Weak<Introduction>, peer: usize, host: &str, control: bool) {
    while ours
        .upgrade()
        .is_some_and(|ours| ours.patience().is_some() && ours.call(peer, host, control).is_none())
    {
        thread::sleep(RETRY);
    }
}

impl Introduction {
    fn patience(&self) -> Option<Duration> {
        self.deadline.checked_duration_since(Instant::now())
    }

    fn greet(
        &self,
        stream: TcpStream,
        role: Role,
        control: bool,
    ) -> std::io::Result<Option<(Wire, Hello)>> {
        let hello = Hello { rank: self.rank, control, identity: self.identity.clone() };
        handshake::greet(stream, role, &self.secret, self.encrypts, &hello)
    }

    fn call(&self, peer: usize, host: &str, control: bool) -> Option<()> {
        let patience = self.patience()?;
        let mut addresses = host.to_socket_addrs().ok()?;
        let stream = addresses.find_map(|address| {
            TcpStream::connect_timeout(&address, patience.min(Duration::from_secs(3))).ok()
        })?;
        // A call to a free port of this host can be given that very port, and reach itself.
        (stream.local_addr().ok()? != stream.peer_addr().ok()?).then_some(())?;
        stream.set_read_timeout(Some(patience)).ok()?;
        let event = match self.greet(stream, Role::Caller, control).ok()? {
            Some((stream, hello)) => Event::Met { hello, control, stream },
            None => Event::Refused { rank: peer },
        };
        self.events.send(event).ok()
    }

    /// A caller that fails the handshake is not one of ours, and is ignored.
    fn answer(&self, stream: TcpStream) -> Option<()> {
        stream
            .set_nonblocking(false)
            .and_then(|()| stream.set_read_timeout(self.patience().or(Some(POLL))))
            .ok()?;
        let (stream, hello) = self.greet(stream, Role::Listener, false).ok()??;
        self.events.send(Event::Met { control: hello.control, hello, stream }).ok()
    }
}

/// Requires every rank to be able to run, and to be about to run what the lowest one is.
fn compare(identities: &BTreeMap<usize, Identity>) -> Result<(), ClusterError> {
    let able = identities.iter().map(|(&rank, identity)| Ok((rank, identity.clone()?)));
    let able = able.collect::<Result<Vec<_>, ClusterError>>()?;
    let (reference, aspects) = &able[0];
    // A rank with other terms has said no more than those, so they are named first.
    for aspect in TERMS.into_iter().chain(aspects.keys().map(String::as_str)) {
        if let Some((rank, theirs)) =
            able.iter().find(|(_, theirs)| theirs.get(aspect) != aspects.get(aspect))
        {
            let [found, expected] =
                [theirs, aspects].map(|aspects| aspects.get(aspect).cloned().unwrap_or_default());
            return Err(ClusterError::Mismatch {
                rank: *rank,
                reference: *reference,
                aspect: aspect.into(),
                found,
                expected,
            });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_version_is_named_before_any_other_difference() {
        let identity = |version: &str, inputs: &str| {
            Ok([("version".into(), version.into()), ("inputs".into(), inputs.into())].into())
        };
        let identities = [identity("1.0", "a"), identity("1.0", "b"), identity("1.1", "a")];
        let error = compare(&identities.into_iter().enumerate().collect()).unwrap_err();
        assert_eq!(error.to_string(), "rank 2 differs from rank 0 in its version: 1.1, not 1.0");
    }
}
