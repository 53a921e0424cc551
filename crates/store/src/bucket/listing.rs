//! Finding a bucket's objects, and naming them to someone who has no key.

use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Method, StatusCode};
use rusty_s3::S3Action;
use rusty_s3::actions::ListObjectsV2;

use super::{Bucket, Failure, Payload, SIGNATURE_LIFETIME};

pub struct Object {
    pub key: String,
    pub bytes: u64,
}

impl Bucket {
    /// Those whose keys begin with `prefix`. It fails if there are over `most`.
    pub async fn list(&self, prefix: &str, most: usize) -> Result<Vec<Object>> {
        let (mut objects, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut action = self.bucket.list_objects_v2(self.credentials.as_ref());
            action.with_prefix(prefix);
            if let Some(token) = token {
                action.with_continuation_token(token);
            }
            let reply = self.send(Method::GET, &action, Payload::Text("")).await?;
            let page = ListObjectsV2::parse_response(&reply.body).map_err(|_| Failure::Unintelligible)?;
            for one in page.contents {
                objects.push(Object { key: one.key, bytes: one.size.ok_or(Failure::Unintelligible)? });
            }
            ensure!(objects.len() <= most, "it holds over {most} objects");
            token = page.next_continuation_token;
            if token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// None if there is no such object, or the keys may not know of it.
    pub async fn size_of(&self, key: &str) -> Result<Option<u64>, Failure> {
        let url = self.bucket.head_object(self.credentials.as_ref(), key).sign(SIGNATURE_LIFETIME);
        let response = self.client.head(url).timeout(self.patience.reply).send().await?;
        match response.status() {
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => Ok(None),
            StatusCode::OK => {
                Ok(response.headers().get(CONTENT_LENGTH).and_then(|text| text.to_str().ok()?.parse().ok()))
            }
            status => Err(Failure::Refused { status, code: String::new() }),
        }
    }

    /// Whoever has it can read that object for so long, and nothing else.
    pub fn signed_url(&self, key: &str, lifetime: Duration) -> String {
        self.bucket.get_object(self.credentials.as_ref(), key).sign(lifetime).into()
    }
}
