//! SFTP for any image. The library's server runs on a thread that is inside the job's files, as the job's user.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, OpenOptions, Permissions, ReadDir};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use ionet_job::Stage;
use ionet_sandbox::Sandbox;
use ionet_tunnel::Upgraded;
use russh_sftp::protocol::{self, Attrs, Data, FileAttributes, Handle, Name, OpenFlags, Status, StatusCode};
use russh_sftp::server::{Handler, StatusReply};
use rustix::fs::{AtFlags, CWD, OFlags, Timespec, Timestamps};
use tokio::io::duplex;

use super::Job;

const BUFFER_BYTES: usize = 256 << 10;
const MAX_READ_BYTES: u32 = 255 << 10;
/// They are the worker's own file descriptors.
const MAX_HANDLES: usize = 64;
const MAX_SESSIONS: usize = 16;
const NAMES_PER_REPLY: usize = 100;
static SESSIONS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(MAX_SESSIONS);

pub async fn serve(job: Arc<Job>, sandbox: Sandbox, mut stream: Upgraded) -> Result<()> {
    let _place = SESSIONS.acquire().await?;
    let ((mut outer, inner), (_alive, ended)) = (duplex(BUFFER_BYTES), tokio::sync::oneshot::channel::<()>());
    let session = Session { job: job.clone(), open: HashMap::new(), handles: 0 };
    // The library's task would outlive a broken stream, so it is ended with its runtime.
    let run = move || {
        tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
            russh_sftp::server::run(inner, session).await;
            ended.await.ok();
        });
        Ok(())
    };
    tokio::select! {
        copied = tokio::io::copy_bidirectional_with_sizes(&mut outer, &mut stream, BUFFER_BYTES, BUFFER_BYTES) => Ok(copied.map(drop)?),
        Err(error) = sandbox.among_files(run) => Err(error),
        () = job.reached(Stage::Saving) => Ok(()),
    }
}

enum Opened {
    File(File, String),
    Folder(ReadDir),
}

struct Session {
    job: Arc<Job>,
    open: HashMap<String, Opened>,
    handles: u64,
}

struct Fault(StatusReply);

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        let code = match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => StatusCode::NoSuchFile,
            io::ErrorKind::PermissionDenied => StatusCode::PermissionDenied,
            _ => StatusCode::Failure,
        };
        Self(code.with_message(error.to_string()))
    }
}

impl From<Fault> for StatusReply {
    fn from(fault: Fault) -> Self {
        fault.0
    }
}

type Answer<T> = Result<T, Fault>;

impl Session {
    fn keep(&mut self, id: u32, opened: Opened) -> Answer<Handle> {
        if self.open.len() >= MAX_HANDLES {
            return Err(io::Error::other("too many files are open").into());
        }
        self.handles += 1;
        self.open.insert(self.handles.to_string(), opened);
        Ok(Handle { id, handle: self.handles.to_string() })
    }

    fn file(&self, handle: &str) -> io::Result<(&File, &str)> {
        self.job.note_use();
        match self.open.get(handle) {
            Some(Opened::File(file, path)) => Ok((file, path)),
            _ => Err(io::Error::other("no such file is open")),
        }
    }
}

fn done(id: u32, outcome: io::Result<()>) -> Answer<Status> {
    outcome?;
    Ok(Status { id, status_code: StatusCode::Ok, error_message: "Ok".into(), language_tag: "en".into() })
}

/// The owners are left out, since these are the host's numbers for them.
fn attributes(about: &Metadata) -> FileAttributes {
    let [atime, mtime] = [about.atime(), about.mtime()].map(|time| Some(time.try_into().unwrap_or(0)));
    FileAttributes {
        size: Some(about.len()),
        permissions: Some(about.mode()),
        atime,
        mtime,
        ..FileAttributes::empty()
    }
}

fn named(id: u32, path: &Path) -> Name {
    Name { id, files: vec![protocol::File::dummy(path.to_string_lossy())] }
}

/// A pipe of the job's would otherwise hold the thread for ever.
fn open(path: &str, mut options: OpenOptions, mode: u32) -> io::Result<File> {
    options.mode(mode & 0o777).custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32).open(path)
}

fn change(path: &str, to: &FileAttributes) -> io::Result<()> {
    if let Some(size) = to.size {
        open(path, OpenFlags::WRITE.into(), 0)?.set_len(size)?;
    }
    if let Some((accessed, modified)) = to.atime.zip(to.mtime) {
        let [last_access, last_modification] =
            [accessed, modified].map(|time| Timespec { tv_sec: time.into(), tv_nsec: 0 });
        rustix::fs::utimensat(CWD, path, &Timestamps { last_access, last_modification }, AtFlags::empty())?;
    }
    to.permissions.map_or(Ok(()), |mode| fs::set_permissions(path, Permissions::from_mode(mode & 0o7777)))
}

impl Handler for Session {
    type Error = Fault;

    fn unimplemented(&self) -> Fault {
        Fault(StatusCode::OpUnsupported.into())
    }

    async fn open(
        &mut self,
        id: u32,
        path: String,
        flags: OpenFlags,
        attrs: FileAttributes,
    ) -> Answer<Handle> {
        let file = open(&path, flags.into(), attrs.permissions.unwrap_or(0o666))?;
        self.keep(id, Opened::File(file, path))
    }

    async fn close(&mut self, id: u32, handle: String) -> Answer<Status> {
        self.open.remove(&handle);
        done(id, Ok(()))
    }

    async fn read(&mut self, id: u32, handle: String, offset: u64, length: u32) -> Answer<Data> {
        let mut data = vec![0; length.min(MAX_READ_BYTES) as usize];
        let read = self.file(&handle)?.0.read_at(&mut data, offset)?;
        data.truncate(read);
        if read == 0 { Err(Fault(StatusCode::Eof.into())) } else { Ok(Data { id, data }) }
    }

    async fn write(&mut self, id: u32, handle: String, offset: u64, data: Vec<u8>) -> Answer<Status> {
        done(id, self.file(&handle)?.0.write_all_at(&data, offset))
    }

    async fn stat(&mut self, id: u32, path: String) -> Answer<Attrs> {
        Ok(Attrs { id, attrs: attributes(&fs::metadata(path)?) })
    }

    async fn lstat(&mut self, id: u32, path: String) -> Answer<Attrs> {
        Ok(Attrs { id, attrs: attributes(&fs::symlink_metadata(path)?) })
    }

    async fn fstat(&mut self, id: u32, handle: String) -> Answer<Attrs> {
        Ok(Attrs { id, attrs: attributes(&self.file(&handle)?.0.metadata()?) })
    }

    async fn setstat(&mut self, id: u32, path: String, attrs: FileAttributes) -> Answer<Status> {
        done(id, change(&path, &attrs))
    }

    async fn fsetstat(&mut self, id: u32, handle: String, attrs: FileAttributes) -> Answer<Status> {
        let (file, path) = self.file(&handle)?;
        // The file's mode may not let it be opened for writing again.
        attrs.size.map_or(Ok(()), |size| file.set_len(size))?;
        done(id, change(path, &FileAttributes { size: None, ..attrs }))
    }

    async fn opendir(&mut self, id: u32, path: String) -> Answer<Handle> {
        self.keep(id, Opened::Folder(fs::read_dir(path)?))
    }

    async fn readdir(&mut self, id: u32, handle: String) -> Answer<Name> {
        let Some(Opened::Folder(entries)) = self.open.get_mut(&handle) else {
            return Err(io::Error::other("no such folder is open").into());
        };
        let listed = entries.flatten().filter_map(|entry| {
            Some(protocol::File::new(
                entry.file_name().to_string_lossy(),
                attributes(&entry.metadata().ok()?),
            ))
        });
        let files = Vec::from_iter(listed.take(NAMES_PER_REPLY));
        if files.is_empty() { Err(Fault(StatusCode::Eof.into())) } else { Ok(Name { id, files }) }
    }

    async fn remove(&mut self, id: u32, path: String) -> Answer<Status> {
        done(id, fs::remove_file(path))
    }

    async fn mkdir(&mut self, id: u32, path: String, attrs: FileAttributes) -> Answer<Status> {
        done(id, fs::DirBuilder::new().mode(attrs.permissions.unwrap_or(0o777)).create(path))
    }

    async fn rmdir(&mut self, id: u32, path: String) -> Answer<Status> {
        done(id, fs::remove_dir(path))
    }

    /// As in OpenSSH, the last part need not exist.
    async fn realpath(&mut self, id: u32, path: String) -> Answer<Name> {
        let path = Path::new(".").join(path);
        let real = path.canonicalize().or_else(|error| match path.parent().zip(path.file_name()) {
            Some((folder, name)) => Ok(folder.canonicalize()?.join(name)),
            None => Err(error),
        });
        Ok(named(id, &real?))
    }

    async fn rename(&mut self, id: u32, from: String, to: String) -> Answer<Status> {
        done(id, fs::rename(from, to))
    }

    async fn readlink(&mut self, id: u32, path: String) -> Answer<Name> {
        Ok(named(id, &fs::read_link(path)?))
    }

    /// OpenSSH sends the two in this order, against the draft, and every client has followed it.
    async fn symlink(&mut self, id: u32, target: String, link: String) -> Answer<Status> {
        done(id, std::os::unix::fs::symlink(target, link))
    }
}
