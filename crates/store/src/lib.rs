//! Files in an S3 bucket, and volumes: folders that are saved by their changes.

mod bucket;
pub mod volume;

pub use bucket::{Bucket, Extent, Failure, MAX_REQUESTS, Object, Patience, locate};
