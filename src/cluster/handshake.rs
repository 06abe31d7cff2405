//! How two ranks prove that they share a secret, and say who they are.
//!
//! Each side sends a fresh nonce, and then a hello signed by HMAC-SHA256 over both nonces and its
//! role, so that no message can be replayed or reflected. The listener says nothing
//! until the caller has proved itself. Those hellos hold only the *terms* of the link. If these agree,
//! the link is encrypted as they say, and only then is the job described.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::Path;

use hmac::{Hmac, KeyInit, Mac};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Environment;
use super::Wire;
use crate::Result;
use crate::error::{ClusterError, IoContext};

/// The handshake stays the same in every release, so that a rank can refuse another by version.
const MAGIC: &[u8; 10] = b"graphmill\n";
const MAX_MESSAGE_BYTES: u32 = 1 << 20;
/// The aspects of an identity that two ranks must share to say any more.
pub const TERMS: [&str; 2] = ["version", "encryption of links"];

/// What a cluster's ranks share. It may be empty on loopback.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secret(Vec<u8>);

impl Secret {
    /// From `file`, or else from the `environment`. White space around it is ignored.
    pub fn find(file: Option<&Path>, environment: &dyn Environment) -> Result<Secret> {
        let bytes = match file {
            Some(file) => std::fs::read(file).cannot("read", file)?,
            None => environment.secret(),
        };
        Ok(Secret(bytes.trim_ascii().into()))
    }

    pub fn random() -> io::Result<Secret> {
        Ok(Secret(nonce()?.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn mac(&self, role: Role, nonces: &[u8], message: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.chain_update([role as u8]).chain_update(nonces).chain_update(message)
    }
}

/// What a rank is about to run, aspect by aspect; or why it cannot.
pub type Identity = Result<BTreeMap<String, String>, ClusterError>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Hello {
    pub rank: usize,
    /// Whether the connection is for heartbeats, or else for data.
    pub control: bool,
    pub identity: Identity,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Caller,
    Listener,
}

/// The values of the [`TERMS`] for this program.
pub fn terms(encrypts: bool) -> BTreeMap<String, String> {
    let values = [env!("CARGO_PKG_VERSION"), if encrypts { "on" } else { "off" }];
    TERMS.into_iter().zip(values).map(|(aspect, value)| (aspect.into(), value.into())).collect()
}

/// Makes a wire of a `stream`. Returns it with the other rank's hello, or nothing if the two secrets differ.
pub fn greet(
    mut stream: TcpStream,
    role: Role,
    secret: &Secret,
    encrypts: bool,
    hello: &Hello,
) -> io::Result<Option<(Wire, Hello)>> {
    let opening = Hello { identity: Ok(terms(encrypts)), ..*hello };
    let open = if role == Role::Caller { call } else { answer };
    let Some(theirs) = open(&mut stream, secret, &opening)? else { return Ok(None) };
    if theirs.identity.as_ref().ok() != opening.identity.as_ref().ok() {
        return Ok(Some((Wire::plain(stream), theirs)));
    }
    let mut wire = match encrypts {
        true => Wire::encrypted(stream, &Sha256::digest(&secret.0).into(), role == Role::Caller)?,
        false => Wire::plain(stream),
    };
    // In turns, since a long one may not fit into the sockets.
    if role == Role::Caller {
        send(&mut wire, hello)?;
    }
    let theirs = receive(&mut wire)?;
    if role == Role::Listener {
        send(&mut wire, hello)?;
    }
    Ok(Some((wire, theirs)))
}

/// Greets a listener. Returns its hello, or nothing if the two secrets differ.
fn call(stream: &mut TcpStream, secret: &Secret, hello: &Hello) -> io::Result<Option<Hello>> {
    let (ours, theirs) = swap_nonces(stream)?;
    let nonces = [ours, theirs].concat();
    send_signed(stream, secret, Role::Caller, &nonces, Some(hello))?;
    receive_signed(stream, secret, Role::Listener, &nonces)
}

/// Answers a caller. Returns its hello, or nothing if the two secrets differ.
fn answer(stream: &mut TcpStream, secret: &Secret, hello: &Hello) -> io::Result<Option<Hello>> {
    let (ours, theirs) = swap_nonces(stream)?;
    let nonces = [theirs, ours].concat();
    let caller = receive_signed(stream, secret, Role::Caller, &nonces)?;
    match caller {
        Some(_) => send_signed(stream, secret, Role::Listener, &nonces, Some(hello))?,
        // Signed with another key, so that a stranger gets nothing to test guesses against.
        None => send_signed(stream, &Secret::random()?, Role::Listener, &nonces, None)?,
    }
    Ok(caller)
}

fn nonce() -> io::Result<[u8; 32]> {
    let mut nonce = [0; 32];
    getrandom::fill(&mut nonce).map_err(io::Error::other)?;
    Ok(nonce)
}

fn swap_nonces(stream: &mut TcpStream) -> io::Result<([u8; 32], [u8; 32])> {
    let ours = nonce()?;
    let mut magic = [0; MAGIC.len()];
    let mut theirs = [0; 32];
    stream.set_nodelay(true)?;
    stream.write_all(&[&MAGIC[..], &ours].concat())?;
    stream.read_exact(&mut magic)?;
    if &magic != MAGIC {
        return Err(io::ErrorKind::InvalidData.into());
    }
    stream.read_exact(&mut theirs)?;
    Ok((ours, theirs))
}

fn send_signed(
    stream: &mut TcpStream,
    secret: &Secret,
    role: Role,
    nonces: &[u8],
    hello: Option<&Hello>,
) -> io::Result<()> {
    let message = serde_json::to_string(&hello)?;
    let signature = secret.mac(role, nonces, message.as_bytes()).finalize().into_bytes().to_vec();
    send(stream, &(message, signature))
}

fn receive_signed(
    stream: &mut TcpStream,
    secret: &Secret,
    role: Role,
    nonces: &[u8],
) -> io::Result<Option<Hello>> {
    let (message, signature): (String, Vec<u8>) = receive(stream)?;
    let genuine = secret.mac(role, nonces, message.as_bytes()).verify_slice(&signature).is_ok();
    Ok(if genuine { serde_json::from_str(&message)? } else { None })
}

/// Sends a length, and that much JSON.
pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    stream.write_all(&[&(json.len() as u32).to_be_bytes()[..], &json].concat())
}

/// Receives what [`send`] sent.
pub fn receive<T: DeserializeOwned>(mut stream: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    let mut json = Vec::new();
    stream.read_exact(&mut length)?;
    stream.take(u32::from_be_bytes(length).min(MAX_MESSAGE_BYTES).into()).read_to_end(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
