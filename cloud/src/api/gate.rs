//! What every request passes before its route: rates, its key, and that key's scope.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ionet_support::rate::{KeyedLimiter, Rate};

use crate::Cloud;
use crate::accounts::keys::Caller;
use crate::refusal::{Refusal, Result};
use crate::wire::Scope;

const BURST_SECONDS: u32 = 20;
/// For each client, and for each email.
const PASSWORD_RATE: Rate = Rate::every(Duration::from_secs(6), 20);

pub struct Gate {
    /// By method and route. A public route has none.
    scopes: HashMap<(String, String), Scope>,
    requests: KeyedLimiter<u64>,
    passwords: KeyedLimiter<u64>,
    hasher: RandomState,
}

/// A request's right to try a password.
#[derive(Clone)]
pub struct PasswordTries(Arc<Gate>, ionet_http::Caller);

impl PasswordTries {
    pub fn spend(&self, email: &str) -> Result<()> {
        let Self(gate, client) = self;
        gate.spend(&gate.passwords, client, "passwords from this address")?;
        gate.spend(&gate.passwords, email, "passwords for this email")
    }
}

impl Gate {
    pub fn new(cloud: &Cloud) -> Self {
        let mut scopes = HashMap::new();
        for (route, operations) in super::openapi()["paths"].as_object().into_iter().flatten() {
            for (method, operation) in operations.as_object().into_iter().flatten() {
                let scope = operation["security"][0]["key"][0]
                    .as_str()
                    .map(|scope| scope.parse().expect("a route names a real scope"));
                scopes.extend(scope.map(|scope| ((method.to_uppercase(), route.clone()), scope)));
            }
        }
        let rate = Rate::per_second(
            cloud.options.rate_limit,
            cloud.options.rate_limit.saturating_mul(BURST_SECONDS),
        );
        Self {
            scopes,
            requests: KeyedLimiter::new(rate),
            passwords: KeyedLimiter::new(PASSWORD_RATE),
            hasher: RandomState::new(),
        }
    }

    fn spend(&self, limiter: &KeyedLimiter<u64>, who: impl Hash, what: &str) -> Result<()> {
        limiter.spend(self.hasher.hash_one(who), Instant::now()).map_err(|wait| {
            let seconds = wait.as_secs() + 1;
            Refusal::later(
                StatusCode::TOO_MANY_REQUESTS,
                "RateLimited",
                format!("there have been too many {what}; try again in {seconds} s"),
                seconds,
            )
        })
    }
}

pub async fn admit(
    State((cloud, gate)): State<(Cloud, Arc<Gate>)>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let (began, client) = (
        Instant::now(),
        ionet_http::Caller::behind(cloud.options.trusted_proxies, peer.ip(), request.headers()),
    );
    let method = if request.method() == Method::HEAD { Method::GET } else { request.method().clone() };
    let scope = gate.scopes.get(&(method.to_string(), route.as_str().into())).copied();
    let answer = async {
        gate.spend(&gate.requests, client, "requests from this address")?;
        if let Some(scope) = scope {
            let caller =
                caller_with(&cloud, request.headers().get(header::AUTHORIZATION).cloned(), scope).await?;
            gate.spend(&gate.requests, &caller.account, "requests for this account")?;
            request.extensions_mut().insert(caller);
        }
        request.extensions_mut().insert(PasswordTries(gate.clone(), client));
        Result::Ok(next.run(request).await)
    };
    let mut response = answer.await.into_response();
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    cloud
        .metrics
        .requests
        .get_or_create(&vec![("route", route.as_str().into()), ("status", response.status().as_str().into())])
        .inc();
    cloud.metrics.request_seconds.observe(began.elapsed().as_secs_f64());
    response
}

async fn caller_with(cloud: &Cloud, authorization: Option<HeaderValue>, scope: Scope) -> Result<Caller> {
    let unknown = |message| Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized", message);
    let parts = authorization.as_ref().and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, secret) = parts
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| unknown("send an API key, as `Authorization: Bearer KEY`"))?;
    let caller = Caller::holding(&mut *cloud.database.read().await?, secret).await?;
    let caller =
        caller.ok_or_else(|| unknown("the key is not known here, or has expired or been revoked"))?;
    if caller.scope < scope {
        return Err(Refusal::forbidden(format!(
            "this takes the scope `{}`, and the key has `{}`",
            scope.name(),
            caller.scope.name()
        )));
    }
    Ok(caller)
}
