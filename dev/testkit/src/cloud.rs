//! A blocking client of IO Cloud on loopback. It speaks HTTP/1.0 by hand, so that `xtask` builds no HTTP library.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub key: String,
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Reply {
    /// Null unless the body is JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl Api {
    /// `request` is like `GET /v1/jobs`. It fails only if no whole reply came.
    pub fn send(&self, request: &str, idempotency_key: Option<&str>, body: &[u8]) -> Result<Reply> {
        let (mut stream, mut reply) =
            (TcpStream::connect(self.url.trim_start_matches("http://"))?, Vec::new());
        let once = idempotency_key.map(|key| format!("Idempotency-Key: {key}\r\n")).unwrap_or_default();
        let head = format!(
            "{request} HTTP/1.0\r\nAuthorization: Bearer {}\r\n{once}Content-Length: {}\r\n\r\n",
            self.key,
            body.len()
        );
        // A server may refuse, and hang up, before it has read the body.
        let sent = stream.write_all(&[head.as_bytes(), body].concat());
        let read = stream.read_to_end(&mut reply);
        let end = reply
            .windows(4)
            .position(|part| part == b"\r\n\r\n")
            .with_context(|| format!("no reply: {sent:?}, {read:?}"))?;
        let status = str::from_utf8(&reply[..end])?.split(' ').nth(1).context("no status")?.parse()?;
        Ok(Reply { status, body: reply.split_off(end + 4) })
    }

    /// A null body is none. It fails unless the reply is a success in JSON.
    pub fn call(&self, request: &str, body: Value) -> Result<Value> {
        let reply = self.send(
            request,
            None,
            if body.is_null() { String::new() } else { body.to_string() }.as_bytes(),
        )?;
        ensure!(reply.status == 200, "{request}: {} {}", reply.status, String::from_utf8_lossy(&reply.body));
        Ok(serde_json::from_slice(&reply.body)?)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call(&format!("GET {path}"), Value::Null)
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { url: self.url.clone(), key: key.into() }
    }
}
