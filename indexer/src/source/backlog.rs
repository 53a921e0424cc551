//! An address's unread history, oldest first, in bounded memory.
//!
//! Nodes list only newest first. The first walk keeps the oldest stretch and one entry of each
//! later stretch, which is listed again when its turn comes.

use ionet_client::{Client, Listed, Pubkey};

use super::Fault;
use super::walk::{Floor, Walk};
use crate::apply::Cursor;

const STRETCH: usize = 2_000;

pub struct Backlog {
    client: Client,
    address: Pubkey,
    head: u64,
    /// The oldest stretch that is unread, newest first.
    ready: Vec<Listed>,
    /// The newest entry of each later stretch, newest first.
    marks: Vec<Listed>,
    /// Where the next stretch ends.
    floor: Floor,
}

impl Backlog {
    pub async fn list(client: &Client, address: Pubkey, floor: Floor, head: u64) -> Result<Self, Fault> {
        let (mut walk, mut ready, mut marks) =
            (Walk::new(client, address, floor, head), Vec::new(), Vec::new());
        while let Some(entry) = walk.next().await? {
            if ready.len() == STRETCH {
                marks.push(ready[0]);
                ready.clear();
            }
            ready.push(entry);
        }
        Ok(Self { client: client.clone(), address, head, ready, marks, floor })
    }

    /// The oldest unread entry's slot.
    pub async fn next_slot(&mut self) -> Result<Option<u64>, Fault> {
        if self.ready.is_empty()
            && let Some(mark) = self.marks.pop()
        {
            let mut walk = Walk::new(&self.client, self.address, self.floor, self.head).before(mark);
            self.ready.push(mark);
            while self.ready.len() <= STRETCH
                && let Some(entry) = walk.next().await?
            {
                self.ready.push(entry);
            }
            if self.ready.len() != STRETCH {
                return Err(Fault::Inconsistent(self.address));
            }
        }
        Ok(self.ready.last().map(|entry| entry.slot))
    }

    /// The oldest unread entry, unless it is past `slot`.
    pub async fn take_through(&mut self, slot: u64) -> Result<Option<Listed>, Fault> {
        self.next_slot().await?;
        let entry = self.ready.pop_if(|entry| entry.slot <= slot);
        if let Some(Listed { signature, slot, .. }) = entry {
            self.floor = Floor { slot: slot.saturating_sub(1), cursor: Some(Cursor { signature, slot }) };
        }
        Ok(entry)
    }
}
