//! A job's log, as lines of JSON that are addressed by their bytes. New parts are rows, so that any process can serve
//! them at once, and they move to the object store as they add up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ionet_client::Pubkey;
use ionet_client::display::time;
use ionet_job::Stream;
use ionet_rent::{Event, Transfer};
use object_store::path::Path;
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout_at};

use super::{JobRow, NotOurs};
use crate::wire::{LogLine, LogStream};
use crate::{Cloud, now, objects};

const GATHERING: Duration = Duration::from_millis(250);
const PART_BYTES: usize = 1 << 20;
const MOST_ROWS: i64 = 512;
const MAX_LOG_BYTES: i64 = 1 << 30;
const BACKLOG_BYTES: usize = 256 << 10;

enum Message {
    Line(LogLine),
    Note(String),
    /// A cluster's log is about to be read, from its start.
    Begin(Pubkey),
    Finish(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct LogWriter {
    messages: mpsc::UnboundedSender<Message>,
    backlog: Arc<Backlog>,
}

/// A job that writes faster than its log can be kept is read more slowly, so nothing piles up here.
#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    is_full: watch::Sender<bool>,
}

impl Backlog {
    fn change(&self, line: &LogLine, apply: fn(&AtomicUsize, usize, Ordering) -> usize) {
        apply(&self.bytes, size_of::<LogLine>() + line.text.len() + line.at.len(), Ordering::Relaxed);
        self.is_full.send_if_modified(|is_full| {
            std::mem::replace(is_full, self.bytes.load(Ordering::Relaxed) > BACKLOG_BYTES) != *is_full
        });
    }
}

/// The time of the last line that is kept, by cluster and node.
type Marks = BTreeMap<String, String>;

struct Keeper {
    cloud: Cloud,
    account: String,
    job: String,
    kept_bytes: i64,
    cluster: Pubkey,
    marks: Marks,
    /// Lines up to these were kept before this reading began.
    seen: Marks,
    pending: Vec<u8>,
    note: Option<String>,
    backlog: Arc<Backlog>,
}

impl LogWriter {
    /// `alone` is held until all that it was given is kept.
    pub async fn open(cloud: &Cloud, row: &JobRow, alone: OwnedMutexGuard<()>) -> Result<Self> {
        let kept: Option<(i64, Option<String>)> = row!(
            cloud.database.read().await?,
            "SELECT log_bytes, log_marks FROM jobs WHERE id = $1",
            &row.id
        )?;
        let (kept_bytes, marks) = kept.unwrap_or_default();
        let marks: Marks = marks.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
        let (account, job, seen) = (row.account.clone(), row.id.clone(), marks.clone());
        let keeper = Keeper {
            cloud: cloud.clone(),
            account,
            job,
            kept_bytes,
            cluster: Pubkey::default(),
            marks,
            seen,
            pending: Vec::new(),
            note: None,
            backlog: Arc::default(),
        };
        let (sender, messages) = mpsc::unbounded_channel();
        let backlog = keeper.backlog.clone();
        tokio::spawn(
            cloud
                .stop
                .clone()
                .run_until_cancelled_owned(async move { (keeper.run(messages).await, alone).0 }),
        );
        Ok(Self { messages: sender, backlog })
    }

    pub fn is_full(&self) -> watch::Receiver<bool> {
        self.backlog.is_full.subscribe()
    }

    pub fn write(&self, event: Event) {
        match event {
            Event::Log { node, line } => {
                let stream =
                    if line.stream == Stream::Stdout { LogStream::Stdout } else { LogStream::Stderr };
                let raw = (!line.raw.is_empty()).then(|| hex::encode(&line.raw));
                self.send(Message::Line(LogLine {
                    at: line.at,
                    stream,
                    node: node.into(),
                    text: line.text,
                    raw,
                }));
            }
            Event::Progress {
                transfer: transfer @ (Transfer::Image | Transfer::Downloads),
                done_bytes,
                total_bytes: Some(total @ 1..),
            } => {
                let what = if transfer == Transfer::Image {
                    "pulling the image"
                } else {
                    "fetching the job's files"
                };
                self.note(format!(
                    "the node is {what}: {}%",
                    u128::from(done_bytes.min(total)) * 100 / u128::from(total)
                ));
            }
            Event::Queued { reason } => self.note(reason),
            other => other.sentence().into_iter().for_each(|sentence| self.say(sentence)),
        }
    }

    pub fn say(&self, sentence: String) {
        let text = ionet_support::printable::line(&sentence) + "\n";
        self.send(Message::Line(LogLine {
            at: time(now()),
            stream: LogStream::Cloud,
            node: 0,
            text,
            raw: None,
        }));
    }

    /// What a job that is starting waits for.
    pub fn note(&self, words: String) {
        self.send(Message::Note(ionet_support::printable::line(&words)));
    }

    pub fn begin(&self, cluster: Pubkey) {
        self.send(Message::Begin(cluster));
    }

    /// Returns once all is kept.
    pub async fn finish(self) -> Result<()> {
        let (sender, done) = oneshot::channel();
        self.send(Message::Finish(sender));
        done.await.context("its log could not be kept")
    }

    fn send(&self, message: Message) {
        if let Message::Line(line) = &message {
            self.backlog.change(line, AtomicUsize::fetch_add);
        }
        self.messages.send(message).ok();
    }
}

impl Keeper {
    async fn run(mut self, mut messages: mpsc::UnboundedReceiver<Message>) {
        while let Some(first) = messages.recv().await {
            let (mut finish, until) = (self.take(first), Instant::now() + GATHERING);
            while finish.is_none()
                && self.pending.len() < PART_BYTES
                && let Ok(Some(message)) = timeout_at(until, messages.recv()).await
            {
                finish = self.take(message);
            }
            while let Err(error) = self.keep(finish.is_some()).await {
                if error.is::<NotOurs>() {
                    return;
                }
                tracing::warn!("{}: cannot keep its log: {error:#}", self.job);
                sleep(GATHERING * 8).await;
            }
            if let Some(finish) = finish {
                return finish.send(()).unwrap_or_default();
            }
        }
    }

    fn take(&mut self, message: Message) -> Option<oneshot::Sender<()>> {
        match message {
            Message::Line(line) => {
                self.backlog.change(&line, AtomicUsize::fetch_sub);
                self.add(line);
            }
            Message::Note(note) => self.note = Some(note),
            Message::Begin(cluster) => {
                (self.cluster, self.seen, self.note) = (cluster, self.marks.clone(), None)
            }
            Message::Finish(done) => return Some(done),
        }
        None
    }

    fn add(&mut self, line: LogLine) {
        if line.stream != LogStream::Cloud {
            let source = format!("{}/{}", self.cluster, line.node);
            if self.seen.get(&source).is_some_and(|seen| line.at <= *seen) {
                return;
            }
            let mark = self.marks.entry(source).or_default();
            *mark = line.at.clone().max(std::mem::take(mark));
        }
        if self.bytes() < MAX_LOG_BYTES {
            self.append(&line);
            if self.bytes() >= MAX_LOG_BYTES {
                let text =
                    "[ionet: the rest is missing, since the cloud keeps only the first GiB of a log]\n"
                        .into();
                self.append(&LogLine { stream: LogStream::Stderr, text, raw: None, ..line });
            }
        }
    }

    fn bytes(&self) -> i64 {
        self.kept_bytes + self.pending.len() as i64
    }

    fn append(&mut self, line: &LogLine) {
        serde_json::to_writer(&mut self.pending, line).expect("a vector takes any write");
        self.pending.push(b'\n');
    }

    /// It is harmless to repeat, even if a commit's answer was lost.
    async fn keep(&mut self, is_last: bool) -> Result<()> {
        if !self.pending.is_empty() || self.note.is_some() {
            let mut db = self.cloud.database.write().await?;
            let owned = execute!(
                db,
                "UPDATE jobs SET log_bytes = $3, log_marks = $4, note = CASE WHEN state = 'starting' THEN COALESCE($5, note) END
                 WHERE id = $1 AND owner = $2",
                &self.job, &self.cloud.process, self.bytes(), serde_json::to_string(&self.marks)?, &self.note,
            )?;
            ensure!(owned == 1, NotOurs);
            if !self.pending.is_empty() {
                let insert = "INSERT INTO log_parts (job, start, bytes, content) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
                execute!(db, insert, &self.job, self.kept_bytes, self.pending.len() as i64, &self.pending)?;
            }
            db.commit().await?;
            (self.kept_bytes, self.pending, self.note) = (self.bytes(), Vec::new(), None);
        }
        self.move_to_store(is_last).await
    }

    async fn move_to_store(&self, is_last: bool) -> Result<()> {
        let mut db = self.cloud.database.read().await?;
        let sql =
            "SELECT COUNT(*), COALESCE(MIN(start), 0) FROM log_parts WHERE job = $1 AND content IS NOT NULL";
        let (count, start): (i64, i64) = row!(db, sql, &self.job)?.unwrap_or_default();
        if count == 0 || !(is_last || count >= MOST_ROWS || self.kept_bytes - start >= PART_BYTES as i64) {
            return Ok(());
        }
        let parts: Vec<(Vec<u8>,)> = rows!(
            db,
            "SELECT content FROM log_parts WHERE job = $1 AND start >= $2 ORDER BY start",
            &self.job,
            start
        )?;
        drop(db);
        let content = Vec::from_iter(parts.into_iter().flat_map(|(content,)| content));
        let bytes = content.len() as i64;
        self.cloud.objects.put(&object(&self.account, &self.job, start, bytes), &content[..]).await?;
        let mut db = self.cloud.database.write().await?;
        execute!(
            db,
            "DELETE FROM log_parts WHERE job = $1 AND start > $2 AND start < $2 + $3",
            &self.job,
            start,
            bytes
        )?;
        execute!(
            db,
            "UPDATE log_parts SET bytes = $3, content = NULL WHERE job = $1 AND start = $2",
            &self.job,
            start,
            bytes
        )?;
        Ok(db.commit().await?)
    }
}

fn object(account: &str, job: &str, start: i64, bytes: i64) -> Path {
    objects::of_job(account, job).join("log").join(format!("{start:012}-{bytes}.jsonl"))
}

/// About a part's worth of lines from that byte on, and the byte that follows them. From the middle of a line, it
/// begins with the next.
pub async fn read(cloud: &Cloud, account: &str, job: &str, from: i64) -> Result<(Vec<LogLine>, i64)> {
    let parts: Vec<(i64, i64, Option<Vec<u8>>)> = rows!(
        cloud.database.read().await?,
        "SELECT start, bytes, content FROM log_parts WHERE job = $1 AND start + bytes > $2 AND start < $2 + $3
         AND start >= (SELECT MAX(start) FROM log_parts WHERE job = $1 AND start <= $2) ORDER BY start",
        job, from, PART_BYTES as i64 / 4,
    )?;
    let (mut content, mut next) = (Vec::new(), from);
    for (start, bytes, inline) in parts {
        let skipped = next - start;
        match inline {
            Some(inline) => content.extend(&inline[skipped as usize..]),
            None => {
                let range = Some(skipped as u64..bytes as u64);
                content.extend(
                    cloud
                        .objects
                        .get(&object(account, job, start, bytes), range)
                        .await?
                        .context("a part of a log is missing")?
                        .bytes()
                        .await?,
                );
            }
        }
        next = start + bytes;
    }
    Ok((
        content.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect(),
        next,
    ))
}
