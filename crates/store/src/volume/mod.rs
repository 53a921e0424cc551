//! A volume is a set of objects that never change, and one that does. `docs/reference/volumes.md` has the format.
//!
//! A *pack* holds chunks of files. A *save* lists every file, and where each of its chunks is. The *head* names the
//! latest save, and is written only once all that the save needs is in place, so a kill leaves the one before.

mod folder;
mod format;
mod place;
mod restore;
mod scan;

pub use folder::{Folder, Source};
pub use format::{is_object, save_name};
pub use place::{Head, InBucket, Place, Run};
pub use restore::Owner;
pub use scan::{Scan, Scanned};
