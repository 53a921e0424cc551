//! What a renter is shown before anything is paid. It names no secret.

use anyhow::Result;
use ionet_client::Keyed;
use ionet_client::display::{TokenAmounts, dollars, duration};
use ionet_client::economics::hours::DAY;
use ionet_client::staking::state::Device;
use ionet_job::topology::{Otherwise, Reach, Topology, node_name};
use ionet_job::volume::KEPT_FOR;
use ionet_job::{Job, Slot};
use ionet_rent::{InputSummary, Plan, PricedBooking};
use serde_json::{Value, json};

use super::view;
use crate::output::{Output, table};

pub const OUTPUTS_EXPIRE: &str =
    "The job has no `store`, so its outputs are lost unless they are fetched within 24 hours of its end.";

pub fn price(PricedBooking { booking, bill, token }: &PricedBooking) -> Result<String> {
    Ok(format!(
        "Hours: {}. At ${} an hour, that is {} + {} in fees = {} into escrow.\n\
         You are billed by the second, and the rest is refunded.",
        booking.request.hours,
        dollars(booking.args.order.hourly_budget),
        token.whole(bill.cost),
        token.whole(bill.renter_fees),
        token.show(bill.total()?),
    ))
}

/// `may_move` says whether other machines than these may be booked.
pub fn of_job(job: &Job, plan: &Plan, inputs: &InputSummary, may_move: bool) -> Result<Output> {
    let (device, _) = &plan.devices[0];
    let PricedBooking { bill, token, booking } = &plan.priced;
    let mut json = json!({
        "name": job.name,
        "device": device.address.to_string(),
        "class": plan.class,
        "processors": device.processors,
        "image": job.spec.image,
        "hours": job.hours,
        "dollars_an_hour": dollars(booking.args.order.hourly_budget),
        "most_dollars_an_hour": plan.most_hourly.filter(|_| may_move).map(dollars),
        "token": token.terms.symbol(),
        "cost": token.whole(bill.cost),
        "fees": token.whole(bill.renter_fees),
        "total": token.whole(bill.total()?),
    });
    let machines = match &job.spec.cluster {
        Some(topology) => cluster(plan, topology, &mut json),
        None => format!("{} x {}: device {}.", device.processors, plan.class, device.address),
    };
    let mut text = format!("Run {} on {machines}\n{}", job.spec.image, price(&plan.priced)?);
    if may_move {
        let most = plan.most_hourly.map(|most| format!("${} an hour", dollars(most)));
        let most = most.or(ceiling(job)).unwrap_or_default();
        text +=
            &format!("\nIf a machine is taken or fails to start, the next offer is booked, at up to {most}.");
    }
    if job.spec.has_inputs {
        json["inputs"] = json!(inputs);
    }
    Ok(Output::new(text + &terms(job, inputs, false), json))
}

/// What stands in for a plan while no machine is free.
pub fn of_queued_job(job: &Job, inputs: &InputSummary) -> String {
    queued_price(job) + &terms(job, inputs, false)
}

pub fn queued_price(job: &Job) -> String {
    let budget = job.budget.map(|budget| format!("${} in all", dollars(budget)));
    let price = match Vec::from_iter(ceiling(job).into_iter().chain(budget)).join(" and ") {
        limits if limits.is_empty() => {
            "whatever it costs, since the job has no `max_price` or `budget`".into()
        }
        limits => format!("at up to {limits}"),
    };
    format!(
        "No machine can be had now. Run {} for up to {} h on the cheapest match that becomes free, {price}.",
        job.spec.image, job.hours,
    )
}

fn ceiling(job: &Job) -> Option<String> {
    job.max_price.map(|price| format!("${} a processor-hour", dollars(price)))
}

/// What holds on any machine. Each line starts with a line break.
pub fn terms(job: &Job, inputs: &InputSummary, is_in_cloud: bool) -> String {
    let mut text = String::new();
    if job.commit {
        text += "\nYou commit to every hour. If the job exits sooner, or you stop it, you forfeit the discount on the time used.";
    }
    if job.spec.has_inputs {
        text += &format!("\n{}", view::inputs(inputs).text);
    }
    text.extend(job.remote_inputs.iter().map(|input| {
        format!("\nThe host fetches {} to {}, before the meter starts.", input.shown, input.to)
    }));
    if let Some(volume) = &job.spec.volume {
        let place = match job.spec.store {
            Some(_) => "in the store".into(),
            None if is_in_cloud => "in the cloud".into(),
            None => {
                format!("to this computer, which must be on within {} days of the job's end", KEPT_FOR / DAY)
            }
        };
        text += &format!(
            "\n{} is saved every {} and at the end, {place}.",
            volume.path,
            duration(volume.every_seconds)
        );
    }
    text.extend(
        job.spec
            .idle_seconds
            .map(|idle| format!("\nIt is stopped once it has been idle for {}.", duration(idle))),
    );
    if job.retries > 0 {
        text += &format!(
            "\n{} lost machine is replaced up to {} times, for the time that is left and at the same price.",
            if is_in_cloud { "A" } else { "While this command runs, a" },
            job.retries
        );
    }
    match &job.spec.store {
        Some(store) if job.shell_keys.is_some() => {
            let is_named = job.name.is_some() && (job.spec.has_state() || job.spec.volume.is_some());
            let named = if is_named { ", and for the folder of the job's name" } else { "" };
            text += &format!(
                "\nYour keys to the store stay {}. The host gets a temporary one for s3://{}/{}CLUSTER/{named}.",
                if is_in_cloud { "in the cloud" } else { "here" },
                store.bucket,
                store.prefix
            );
        }
        None if !job.spec.outputs.is_empty() && !is_in_cloud => text += &format!("\n{OUTPUTS_EXPIRE}"),
        _ => {}
    }
    let may_pull_again = job.retries > 0 || job.spec.cluster.is_some();
    if may_pull_again && job.spec.registry.is_some() && job.spec.image.contains(".dkr.ecr.") {
        text += "\nA login to ECR lasts 12 hours. After that, no replacement for a lost machine can pull the image.";
    }
    if job.spec.store.as_ref().is_some_and(|store| store.session_token.is_some()) && job.shell_keys.is_none()
    {
        text += "\nThe store's keys are temporary. Nothing can be stored once they have expired.";
    }
    if !job.secret_sources.is_empty() {
        text += &format!("\nThe host will get, and can read: {}.", job.secret_sources.join(", "));
    }
    text
}

fn cluster(plan: &Plan, topology: &Topology, json: &mut Value) -> String {
    let node = |(slot, (device, reach)): (Slot, &(Keyed<Device>, Option<Reach>))| {
        json!({
            "name": node_name(slot),
            "device": device.address.to_string(),
            "processors": device.processors,
            "country": String::from_utf8_lossy(&device.place.country),
            "city": device.place.city,
            "reach": reach,
        })
    };
    let nodes: Vec<Value> = (0..Slot::MAX).zip(&plan.devices).map(node).collect();
    let processors: u32 = plan.devices.iter().map(|(device, _)| u32::from(device.processors)).sum();
    let has = |kind| plan.devices.iter().any(|(_, reach)| *reach == Some(kind));
    let (relay, route) = match (has(Reach::RelayOnly), has(Reach::Private)) {
        _ if nodes.len() == 1 => ("no", ""),
        (true, _) => {
            ("yes", "Traffic to and from a relay_only host goes through the relay, which is slow.\n")
        }
        (false, true) => (
            "maybe",
            "A private host that finds no direct way to another goes through the relay, which is slow.\n",
        ),
        (false, false) => (
            "no",
            "Every host has a public address, so the relay is used only if a firewall is in the way.\n",
        ),
    };
    let silence = plan.replaced_after.unwrap_or_default().as_secs().try_into().unwrap_or(u32::MAX);
    let text = format!(
        "{} nodes with {processors} x {}, all or none:\n{}\n{route}While this command or `ionet watch` runs, a node that is silent \
         for {} is replaced at up to ${} a processor-hour. If none is found in {}, the cluster {}.",
        nodes.len(),
        plan.class,
        table(&nodes, &["name", "device", "processors", "country", "city", "reach"]),
        duration(silence),
        dollars(plan.priced.booking.args.order.max_price),
        duration(topology.heal.within_seconds),
        if topology.heal.otherwise == Otherwise::Stop { "stops and refunds" } else { "goes on smaller" },
    );
    json["nodes"] = nodes.into();
    json["relay"] = relay.into();
    json["replaced_after_seconds"] = silence.into();
    text
}
