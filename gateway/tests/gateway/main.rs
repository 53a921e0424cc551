//! Over real loopback sockets.

mod fixture;
mod handshake;
mod responder;
mod window;
