//! Saving and restoring, with real files.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use ionet_store::volume::{Folder, Scan, Scanned, save_name};
use tempfile::TempDir;

const MIB: usize = 1 << 20;

struct Rig {
    tree: PathBuf,
    objects: Folder,
    last: Option<Scanned>,
    is_live: bool,
    root: TempDir,
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    blake3::Hasher::new().update(&rand::random::<[u8; 16]>()).finalize_xof().fill(&mut noise);
    noise
}

impl Rig {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        fs::create_dir(root.path().join("tree")).unwrap();
        let objects = Folder::open(root.path().join("objects")).unwrap();
        Self { tree: root.path().join("tree"), objects, last: None, is_live: false, root }
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.tree.join(name).parent().unwrap()).unwrap();
        fs::write(self.tree.join(name), bytes).unwrap();
    }

    fn save_within(&mut self, room_bytes: usize) -> Result<Scanned> {
        let Self { tree, last, is_live, .. } = self;
        let scan =
            Scan { tree, last: *last, is_live: *is_live, disk_bytes: 1 << 30, room_bytes: room_bytes as u64 };
        Ok(*last.insert(self.objects.save(scan)?))
    }

    fn restore(&self, from: &Folder) -> Result<PathBuf> {
        let to = TempDir::new_in(&self.root)?.keep();
        from.restore(&self.last.unwrap().saved, &to, None, 1 << 30).map(|_| to)
    }

    async fn needed(&self) -> Vec<(String, u64)> {
        self.objects.objects_of(&self.last.unwrap().saved).await.unwrap()
    }
}

fn assert_same(one: &Path, other: &Path) {
    assert!(
        Command::new("diff").args(["-r", "--no-dereference"]).args([one, other]).status().unwrap().success()
    );
}

#[test]
fn a_tree_comes_back_with_its_modes_times_links_and_holes() {
    let mut rig = Rig::new();
    for name in ["a/b/c", "a.txt", "a b\n箱", "a-/x", "program"] {
        rig.write(name, name);
    }
    fs::create_dir(rig.tree.join("empty")).unwrap();
    symlink("/etc", rig.tree.join("outside")).unwrap();
    fs::set_permissions(rig.tree.join("program"), fs::Permissions::from_mode(0o4750)).unwrap();
    File::create(rig.tree.join("sparse")).unwrap().write_all_at(b"end", 8 << 20).unwrap();
    let first = rig.save_within(MIB).unwrap().saved;
    assert_eq!(first.files, 6);

    let copy = rig.restore(&rig.objects).unwrap();
    assert_same(&rig.tree, &copy);
    let about = |root: &Path, name| root.join(name).metadata().unwrap();
    assert_eq!(about(&copy, "program").mode() & 0o7777, 0o750);
    assert_eq!(about(&copy, "a").modified().unwrap(), about(&rig.tree, "a").modified().unwrap());
    assert!(about(&copy, "sparse").blocks() < 2_048);
    assert_eq!(rig.save_within(0).unwrap().saved, first);
}

#[tokio::test]
async fn a_save_holds_only_what_changed_and_dead_packs_go() {
    let mut rig = Rig::new();
    rig.write("kept", noise(MIB));
    rig.write("model", noise(6 * MIB));
    rig.save_within(7 * MIB).unwrap();

    // Neither its size nor its time shows the change.
    let model = File::options().write(true).open(rig.tree.join("model")).unwrap();
    let modified = model.metadata().unwrap().modified().unwrap();
    model.write_all_at(b"changed", 3 << 20).unwrap();
    model.set_modified(modified).unwrap();
    rig.save_within(MIB / 4).unwrap();
    assert_same(&rig.tree, &rig.restore(&rig.objects).unwrap());

    fs::remove_file(rig.tree.join("model")).unwrap();
    for _ in 0..2 {
        rig.save_within(MIB).unwrap();
    }
    let needed = rig.needed().await;
    assert!(needed.iter().map(|(_, bytes)| bytes).sum::<u64>() < 2 << 20, "{needed:?}");
    rig.objects.keep_only(needed.iter().map(|(name, _)| name)).unwrap();
    assert_eq!(fs::read_dir(rig.objects.path()).unwrap().count(), 2);
    assert_same(&rig.tree, &rig.restore(&rig.objects).unwrap());
}

#[test]
fn a_save_that_fails_or_meets_half_a_checkpoint_leaves_the_last_whole_one() {
    let (mut rig, whole) = (Rig::new(), noise(2 * MIB));
    rig.write("model", &whole);
    rig.save_within(2 * MIB).unwrap();
    rig.write("model", noise(MIB));
    let refusal = format!("{:#}", rig.save_within(MIB / 2).unwrap_err());
    assert!(refusal.contains("\"model\"") && refusal.contains("no room"), "{refusal}");

    rig.is_live = true;
    rig.write("model", noise(MIB));
    rig.save_within(MIB).unwrap();
    assert!(fs::read(rig.restore(&rig.objects).unwrap().join("model")).unwrap() == whole);
    // One that stays smaller, and busy, is not held back again.
    rig.write("model", noise(MIB));
    rig.save_within(MIB).unwrap();
    assert_same(&rig.tree, &rig.restore(&rig.objects).unwrap());
}

#[tokio::test]
async fn a_fetch_goes_on_where_it_failed_and_damage_is_found() {
    let mut rig = Rig::new();
    rig.write("model", noise(17 * MIB));
    let saved = rig.save_within(17 * MIB).unwrap().saved;
    let (copy, pack) = (Folder::open(rig.root.path().join("copy")).unwrap(), rig.needed().await.remove(0).0);
    let fetch = async |most_bytes| copy.fetch(&rig.objects, &saved, most_bytes, |_, _| {}).await;
    assert!(fetch(1 << 20).await.unwrap_err().to_string().contains("no room"));

    let (path, aside) = (rig.objects.path().join(&pack), rig.root.path().join("aside"));
    fs::rename(&path, &aside).unwrap();
    assert!(fetch(u64::MAX).await.unwrap_err().to_string().contains("is missing"));
    fs::rename(aside, path).unwrap();
    fetch(u64::MAX).await.unwrap();
    assert_same(&rig.tree, &rig.restore(&copy).unwrap());

    File::options().write(true).open(copy.path().join(pack)).unwrap().write_all_at(&[0; 16], 9).unwrap();
    assert!(format!("{:#}", rig.restore(&copy).unwrap_err()).contains("damaged"));
}

#[test]
fn a_hosts_save_cannot_write_outside_its_folder() {
    let mut rig = Rig::new();
    let outside = TempDir::new().unwrap();
    symlink(outside.path(), rig.tree.join("link")).unwrap();
    rig.write("mask/file", "x");
    let saved = rig.save_within(MIB).unwrap().saved;
    let path = rig.objects.path().join(save_name(&saved.hash));
    let honest = fs::read(&path).unwrap();
    let at = honest.windows(4).position(|bytes| bytes == b"mask").unwrap();
    for name in [b"link", b"../x"] {
        fs::write(&path, [&honest[..at], name, &honest[at + 4..]].concat()).unwrap();
        assert!(rig.restore(&rig.objects).is_err());
    }
    assert!(fs::read_dir(outside).unwrap().next().is_none() && !rig.root.path().join("x").exists());
}
