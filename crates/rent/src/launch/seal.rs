//! Making the exact spec that the nodes will get, and binding a booking to it.

use borsh::{BorshDeserialize, BorshSerialize};
use ionet_client::{Booking, sha256};
use ionet_job::topology::{NamedState, RAY_TOKEN_VARIABLE};
use ionet_job::volume::folder_in_store;
use ionet_job::{Endpoint, Spec, spec};

use super::{Launch, store_keys};
use crate::inputs::Modified;
use crate::{Error, PublicPort, Result};

/// What must stay the same when an interrupted launch is taken up.
#[derive(BorshSerialize, BorshDeserialize)]
pub struct SealedJob {
    pub spec_json: String,
    pub endpoints: Vec<PublicPort>,
    pub ray_token: Option<String>,
    pub store_hours: Option<u32>,
    pub input_times: Vec<Modified>,
    /// The price that the renter agreed to, for other machines.
    pub most_hourly: Option<u64>,
}

impl SealedJob {
    pub fn spec(&self) -> Result<Spec> {
        Spec::from_json(self.spec_json.as_bytes()).map_err(|error| Error::InvalidJob(error.to_string()))
    }
}

impl Launch {
    pub(super) async fn seal(&self, booking: &mut Booking) -> Result<SealedJob> {
        let job = &self.job;
        let gateway = self.renter.gateway_url().trim_end_matches('/');
        let public = |&port: &u16| PublicPort {
            port,
            url: format!("{gateway}/e/{}/{port}/", booking.cluster),
            api_key: format!("ionet_{}", bs58::encode(rand::random::<[u8; 32]>()).into_string()),
        };
        let endpoints: Vec<PublicPort> = job.public_ports.iter().map(public).collect();
        let hashed = |public: &PublicPort| Endpoint {
            port: public.port,
            key_sha256: sha256(public.api_key.as_bytes()),
        };
        let mut spec = Spec {
            salt: rand::random(),
            endpoints: endpoints.iter().map(hashed).collect(),
            ..job.spec.clone()
        };

        // Without a token, any web page could submit jobs through Ray's forwarded dashboard.
        let has_own_token =
            [&spec.env, &spec.secrets].iter().any(|variables| variables.contains_key(RAY_TOKEN_VARIABLE));
        let needs_token = spec.cluster.as_ref().is_some_and(|topology| topology.ray) && !has_own_token;
        let ray_token = needs_token.then(|| hex::encode(rand::random::<[u8; 32]>()));
        spec.secrets.extend(ray_token.clone().map(|token| (RAY_TOKEN_VARIABLE.into(), token)));
        if let Some(topology) = &mut spec.cluster {
            topology.inputs_sha256 = self.archive.sha256().await?;
            topology.inputs_bytes = self.archive.bytes;
        }
        let folder = job.name.as_deref().filter(|_| spec.store.is_some()).map(folder_in_store);
        if let Some(volume) = &mut spec.volume {
            volume.folder = folder.clone();
        }
        if let Some(state) = spec.cluster.as_mut().and_then(|topology| topology.state.as_mut()) {
            let booked_at = u32::try_from(self.renter.client.now().await?).unwrap_or(u32::MAX);
            state.named = folder.map(|folder| NamedState { folder, booked_at });
        }
        let limited = store_keys::limit(job, &booking.cluster, &self.renter.egress).await?;
        let store_hours = limited.as_ref().map(|limited| limited.hours);
        spec.store = limited.map(|limited| limited.store).or(spec.store);

        let sealed = SealedJob {
            spec_json: spec.to_json(),
            endpoints,
            ray_token,
            store_hours,
            input_times: self.input_times.clone(),
            most_hourly: self.search.most_hourly,
        };
        // A node would refuse what does not read back.
        sealed.spec()?;
        booking.request.spec_hash = spec::hash(sealed.spec_json.as_bytes());
        booking.args.order.spec_hash = booking.request.spec_hash;
        Ok(sealed)
    }
}
