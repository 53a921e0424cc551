//! The bucket that receives the outputs. What the file leaves out comes from the AWS CLI's variables.

use ionet_support::printable::is_unprintable;
use url::Url;

use super::node::{Fault, Node, no_advice};
use super::renter::Renter;
use crate::spec::{Store, StoreKeys, Style};

const KEYS: &[&str] = &["url", "endpoint", "region", "access_key", "secret_key", "session_token", "style"];
const DEFAULT_REGION: &str = "us-east-1";

/// What the file itself says, apart from the URL.
#[derive(Default)]
struct Settings {
    endpoint: Option<String>,
    region: Option<String>,
    access_key: Option<String>,
    secret_key: Option<String>,
    session_token: Option<String>,
    style: Option<Style>,
}

/// A mapping, or just its `url`. Keys that the file does not name come apart from the store, which a host gets.
pub fn read(node: &Node, renter: &Renter) -> Result<(Store, Option<StoreKeys>), Fault> {
    let (place, settings) = if node.is_map() {
        let fields = node.fields(KEYS, no_advice)?;
        let secret = |key| fields.read(key, |node| renter.secret(node));
        let place = fields.require("url", |node| node.parse(bucket_and_prefix))?;
        let settings = Settings {
            endpoint: fields.parse("endpoint", endpoint)?,
            region: fields.parse("region", region)?,
            access_key: secret("access_key")?,
            secret_key: secret("secret_key")?,
            session_token: secret("session_token")?,
            style: fields.parse("style", style)?,
        };
        (place, settings)
    } else {
        (node.parse(bucket_and_prefix)?, Settings::default())
    };
    complete(place, settings, renter).map_err(|cause| node.fault(cause))
}

/// An input's bucket, with its key for a prefix. It is reached as the job's store is, or else as the shell says.
pub fn for_reading(url: &str, own: Option<&Store>, renter: &Renter) -> Result<Store, String> {
    let (bucket, prefix) = bucket_and_prefix(url)?;
    let place = (bucket, prefix.trim_end_matches('/').to_owned());
    if let Some(own) = own {
        return Ok(Store { bucket: place.0, prefix: place.1, ..own.clone() });
    }
    // With no keys, the bucket may be a public one.
    let none = renter.variable("AWS_ACCESS_KEY_ID").is_none().then(String::new);
    let settings = Settings { access_key: none.clone(), secret_key: none, ..Settings::default() };
    let (store, keys) = complete(place, settings, renter)?;
    Ok(store.with_keys(keys.unwrap_or_default()))
}

fn style(text: &str) -> Result<Style, String> {
    match &*text.to_lowercase() {
        "path" => Ok(Style::Path),
        "virtual" => Ok(Style::Virtual),
        _ => Err(format!("`{text}` is neither path nor virtual")),
    }
}

fn complete(
    (bucket, prefix): (String, String),
    settings: Settings,
    renter: &Renter,
) -> Result<(Store, Option<StoreKeys>), String> {
    let or_variable = |given: Option<String>,
                       names: [&str; 2],
                       parser: fn(&str) -> Result<String, String>| {
        let from = |name| Some(parser(&renter.variable(name)?).map_err(|cause| format!("{name}: {cause}")));
        given.map(Ok).or_else(|| names.into_iter().find_map(from)).transpose()
    };
    let region = or_variable(settings.region, ["AWS_REGION", "AWS_DEFAULT_REGION"], region)?;
    let region = region.unwrap_or_else(|| DEFAULT_REGION.into());
    let endpoint = or_variable(settings.endpoint, ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], endpoint)?;
    let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
    // Keys belong together, so one is never completed with another account's.
    let (named, of_shell) = match (settings.access_key, settings.secret_key) {
        (Some(access_key), Some(secret_key)) => {
            (StoreKeys { access_key, secret_key, session_token: settings.session_token }, None)
        }
        (None, None) => {
            let of_shell = StoreKeys {
                access_key: renter.required_variable("AWS_ACCESS_KEY_ID")?,
                secret_key: renter.required_variable("AWS_SECRET_ACCESS_KEY")?,
                session_token: settings.session_token.or_else(|| renter.variable("AWS_SESSION_TOKEN")),
            };
            (StoreKeys::default(), Some(of_shell))
        }
        _ => return Err("give both `access_key` and `secret_key`, or neither".into()),
    };
    let StoreKeys { access_key, secret_key, session_token } = named;
    Ok((
        Store {
            endpoint,
            region,
            bucket,
            prefix,
            access_key,
            secret_key,
            session_token,
            style: settings.style,
        },
        of_shell,
    ))
}

fn bucket_and_prefix(url: &str) -> Result<(String, String), String> {
    let expected = || "write it as s3://BUCKET/PREFIX; the server's address is the `endpoint`".to_owned();
    let (_, rest) =
        url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3")).ok_or_else(expected)?;
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    if !is_label(bucket) {
        return Err(expected());
    }
    let parts = prefix.split('/').filter(|part| !part.is_empty());
    if parts.clone().any(|part| [".", ".."].contains(&part) || part.contains(is_unprintable)) {
        return Err("a prefix has no `.` or `..` parts, and no control characters".into());
    }
    Ok((bucket.into(), parts.flat_map(|part| [part, "/"]).collect()))
}

fn region(text: &str) -> Result<String, String> {
    if is_label(text) {
        Ok(text.into())
    } else {
        Err(format!("`{text}` is not a region like {DEFAULT_REGION}"))
    }
}

fn is_label(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// HTTPS, unless it says otherwise.
fn endpoint(text: &str) -> Result<String, String> {
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") }).ok();
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme())
            && !url.authority().contains(['@', '$'])
            && url.query().or(url.fragment()).is_none()
    };
    let url =
        url.filter(is_plain).ok_or("write it as https://HOST or https://HOST:PORT, with no keys in it")?;
    Ok(url.as_str().trim_end_matches('/').into())
}
