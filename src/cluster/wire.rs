//! A connection between two ranks, which may be encrypted.
//!
//! Encryption is the Noise protocol `NNpsk0`: fresh X25519 keys, bound to the cluster's secret. Each
//! record travels after its length, and is numbered, so none can be changed, repeated or left out.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use snow::StatelessTransportState;

use crate::storage::locked;

const PROTOCOL: &str = "Noise_NNpsk0_25519_AESGCM_SHA256";
const TAG_BYTES: usize = 16;
const MAX_TEXT_BYTES: usize = u16::MAX as usize - TAG_BYTES;

/// Its clones share it. One thread may read while another writes.
#[derive(Clone)]
pub struct Wire {
    socket: Arc<TcpStream>,
    cipher: Option<Arc<Cipher>>,
}

struct Cipher {
    keys: StatelessTransportState,
    sent: Mutex<Records>,
    /// With the text of the last one that is yet to be read.
    received: Mutex<(Records, io::Cursor<Vec<u8>>)>,
}

/// Those of one direction.
#[derive(Default)]
struct Records {
    count: u64,
    last: Vec<u8>,
}

impl Wire {
    pub fn plain(socket: TcpStream) -> Wire {
        Wire { socket: Arc::new(socket), cipher: None }
    }

    /// Agrees on keys with a peer that has the same `secret`.
    pub fn encrypted(socket: TcpStream, secret: &[u8; 32], is_caller: bool) -> io::Result<Wire> {
        let builder = snow::Builder::new(PROTOCOL.parse().map_err(broken)?);
        let builder = builder.psk(0, secret).map_err(broken)?;
        let noise = if is_caller { builder.build_initiator() } else { builder.build_responder() };
        let mut noise = noise.map_err(broken)?;
        while !noise.is_handshake_finished() {
            let mut record = vec![0; 128];
            if noise.is_my_turn() {
                let len = noise.write_message(&[], &mut record[2..]).map_err(broken)?;
                send(&socket, &mut record[..2 + len])?;
            } else {
                receive(&socket, &mut record)?;
                noise.read_message(&record, &mut []).map_err(broken)?;
            }
        }
        let keys = noise.into_stateless_transport_mode().map_err(broken)?;
        let cipher = Cipher { keys, sent: Mutex::default(), received: Mutex::default() };
        Ok(Wire { socket: Arc::new(socket), cipher: Some(Arc::new(cipher)) })
    }

    pub fn is_encrypted(&self) -> bool {
        self.cipher.is_some()
    }

    /// For its timeouts, and to shut it down.
    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(cipher) = &self.cipher else { return self.socket().read(buffer) };
        let (records, text) = &mut *locked(&cipher.received);
        if text.position() == text.get_ref().len() as u64 {
            receive(&self.socket, &mut records.last)?;
            let mut plain = std::mem::take(text).into_inner();
            plain.resize(records.last.len(), 0);
            let len = cipher.keys.read_message(records.count, &records.last, &mut plain);
            plain.truncate(len.map_err(broken)?);
            (*text, records.count) = (io::Cursor::new(plain), records.count + 1);
        }
        text.read(buffer)
    }
}

impl Write for Wire {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(cipher) = self.cipher.as_ref().filter(|_| !bytes.is_empty()) else {
            return self.socket().write(bytes);
        };
        let Records { count, last } = &mut *locked(&cipher.sent);
        let text = &bytes[..bytes.len().min(MAX_TEXT_BYTES)];
        last.resize(2 + text.len() + TAG_BYTES, 0);
        cipher.keys.write_message(*count, text, &mut last[2..]).map_err(broken)?;
        // A number is never used twice, even if its record could not be sent.
        *count += 1;
        send(&self.socket, last).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Sends a `record` that starts with two bytes for its length.
fn send(mut socket: &TcpStream, record: &mut [u8]) -> io::Result<()> {
    let len = (record.len() - 2) as u16;
    record[..2].copy_from_slice(&len.to_be_bytes());
    socket.write_all(record)
}

fn receive(mut socket: &TcpStream, record: &mut Vec<u8>) -> io::Result<()> {
    let mut len = [0; 2];
    socket.read_exact(&mut len)?;
    record.resize(u16::from_be_bytes(len).into(), 0);
    socket.read_exact(record)
}

fn broken(error: snow::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, error)
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    /// The caller's end and the listener's, which have these secrets.
    fn pair(secrets: [u8; 2]) -> [io::Result<Wire>; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let caller = std::thread::spawn(move || Wire::encrypted(socket, &[secrets[0]; 32], true));
        let answered = Wire::encrypted(listener.accept().unwrap().0, &[secrets[1]; 32], false);
        [caller.join().unwrap(), answered]
    }

    #[test]
    fn long_messages_arrive_whole() {
        let [mut caller, mut listener] = pair([1, 1]).map(Result::unwrap);
        let message = Vec::from_iter((0..200_000u32).map(|it| (it % 251) as u8));
        let mut received = vec![0; message.len()];
        std::thread::scope(|scope| {
            scope.spawn(|| caller.write_all(&message).unwrap());
            listener.read_exact(&mut received).unwrap();
        });
        assert!(received == message);
    }

    #[test]
    fn a_record_hides_its_text_and_cannot_be_changed_or_repeated() {
        for (flip, copies, readable) in [(0, 1, true), (1, 1, false), (0, 2, false)] {
            let [mut caller, mut listener] = pair([1, 1]).map(Result::unwrap);
            caller.write_all(b"alice,bob").unwrap();
            let mut record = [0; 2 + 9 + TAG_BYTES];
            listener.socket().read_exact(&mut record).unwrap();
            assert!(!record.windows(5).any(|it| it == b"alice"));
            record[5] ^= flip;
            caller.socket().write_all(&record.repeat(copies)).unwrap();
            assert_eq!(listener.read_exact(&mut vec![0; 9 * copies]).is_ok(), readable);
        }
    }

    #[test]
    fn another_secret_gets_no_keys() {
        assert!(pair([1, 2]).iter().all(Result::is_err));
    }
}
