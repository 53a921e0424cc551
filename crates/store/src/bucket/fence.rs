//! Keeping a writer that was replaced from overwriting its successor. An object carries its writer's
//! generation, and a write is conditional on the object that was checked, so one that is delayed fails too.

use backon::Retryable;
use reqwest::header::{ETAG, HeaderMap, HeaderName, HeaderValue, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, StatusCode};
use rusty_s3::S3Action;

use super::{Bucket, Failure, Payload, Reply, SIGNATURE_LIFETIME};

const GENERATION: &str = "x-amz-meta-ionet-generation";

impl Bucket {
    /// The same bucket, for writes that replace no object of a later generation.
    pub fn fenced(&self, generation: u64) -> Self {
        Self { generation: Some(generation), ..self.clone() }
    }

    /// Labels the object that `action` begins, and gives the headers that its signature then covers.
    pub(super) fn label<'a>(&self, action: &mut impl S3Action<'a>) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(generation) = self.generation {
            action.headers_mut().insert(GENERATION, generation.to_string());
            headers.insert(GENERATION, generation.into());
        }
        headers
    }

    /// Sends the request that puts an object in place. Each try is checked afresh.
    pub(super) async fn commit<'a>(
        &self,
        key: &str,
        method: Method,
        action: &impl S3Action<'a>,
        payload: Payload<'_>,
        headers: HeaderMap,
    ) -> Result<Reply, Failure> {
        let Some(generation) = self.generation else {
            return self.send_with(method, action, payload, headers).await;
        };
        let send = |headers| self.attempt(method.clone(), action.sign(SIGNATURE_LIFETIME), &payload, headers);
        let attempt = || async {
            let (name, value) = self.condition(key, generation).await?;
            let mut conditional = headers.clone();
            conditional.insert(name, value);
            match send(conditional).await {
                // With a store that has no conditional writes, the check alone must do.
                Err(failure) if failure.has_code("NotImplemented") => send(headers.clone()).await,
                outcome => outcome,
            }
        };
        let may_pass = |failure: &Failure| {
            let has_changed = matches!(
                failure,
                Failure::Refused { status: StatusCode::PRECONDITION_FAILED | StatusCode::CONFLICT, .. }
            );
            has_changed || failure.may_pass()
        };
        attempt.retry(self.backoff()).when(may_pass).await
    }

    /// The header that lets a write replace only what is there now.
    async fn condition(&self, key: &str, generation: u64) -> Result<(HeaderName, HeaderValue), Failure> {
        let url = self.bucket.head_object(self.credentials.as_ref(), key).sign(SIGNATURE_LIFETIME);
        let response = self.client.head(url).timeout(self.patience.reply).send().await?;
        match response.status() {
            // S3 says the second to keys that may not list the bucket.
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => {
                Ok((IF_NONE_MATCH, HeaderValue::from_static("*")))
            }
            status if !status.is_success() => Err(Failure::Refused { status, code: String::new() }),
            _ => {
                let headers = response.headers();
                let stored = headers.get(GENERATION).and_then(|text| text.to_str().ok()?.parse::<u64>().ok());
                if stored > Some(generation) {
                    return Err(Failure::Superseded);
                }
                Ok((IF_MATCH, headers.get(ETAG).ok_or(Failure::Unintelligible)?.clone()))
            }
        }
    }
}
