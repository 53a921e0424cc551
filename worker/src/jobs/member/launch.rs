//! What a cluster's node is told of its place, and how Ray is started on it.

use ionet_job::topology::{INTERFACE, NODE_VARIABLE, RAY_TOKEN_VARIABLE, node_address, node_name};
use ionet_job::{Roster, Slot};
use ionet_sandbox::{Place, Workload};

/// PyTorch's usual one.
const MASTER_PORT: u16 = 29_500;

/// The renter's own variables win over these.
pub fn adapt(mut workload: Workload, is_ray: bool, slot: Slot, roster: &Roster) -> Workload {
    let (nodes, rank) = (roster.kept().count(), roster.kept().take_while(|&(other, _)| other < slot).count());
    let (master, processors) = (node_address(roster.head()), roster.seats[usize::from(slot)].processors);
    let has_gpus = !workload.gpus.is_empty();
    let mut variables = vec![
        (NODE_VARIABLE, node_name(slot)),
        ("IONET_NODE_ADDRESS", node_address(slot).to_string()),
        ("NODE_RANK", rank.to_string()),
        ("NNODES", nodes.to_string()),
        ("MASTER_ADDR", master.to_string()),
    ];
    variables.extend(
        ["NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME"].map(|name| (name, INTERFACE.into())),
    );
    if is_ray {
        variables.push(("IONET_GPUS", if has_gpus { processors } else { 0 }.to_string()));
        variables.extend(workload.cpus.map(|cpus| ("IONET_CPUS", cpus.to_string())));
        variables.push(("RAY_USAGE_STATS_ENABLED", "0".into()));
        // A dead host closes no connection, and Ray would wait seven minutes before it ran that host's tasks again.
        variables.push(("RAY_grpc_client_keepalive_time_ms", "10000".into()));
        variables.push(("RAY_grpc_client_keepalive_timeout_ms", "60000".into()));
        if workload.env.iter().any(|(name, _)| name == RAY_TOKEN_VARIABLE) {
            variables.push(("RAY_AUTH_MODE", "token".into()));
        }
        workload.command.splice(..0, ["/bin/sh", "-c", include_str!("ray.sh"), "ray"].map(String::from));
    } else {
        variables.extend([
            ("RANK", rank.to_string()),
            ("WORLD_SIZE", nodes.to_string()),
            ("MASTER_PORT", MASTER_PORT.to_string()),
            // `torchrun` takes these for its flags.
            ("PET_NNODES", nodes.to_string()),
            ("PET_NODE_RANK", rank.to_string()),
            ("PET_MASTER_ADDR", master.to_string()),
            ("PET_MASTER_PORT", MASTER_PORT.to_string()),
            ("PET_NPROC_PER_NODE", if has_gpus { processors } else { 1 }.to_string()),
        ]);
    }
    variables.retain(|(name, _)| workload.env.iter().all(|(own, _)| own != name));
    workload.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
    Workload { place: Some(Place { slot, slots: roster.numbered().count() as Slot }), ..workload }
}

#[cfg(test)]
mod tests {
    use ionet_job::roster::Seat;

    use super::*;

    #[test]
    fn ranks_close_up_around_a_seat_that_was_given_up() {
        let seat = |is_given_up| Seat { is_given_up, processors: 8, ..Seat::default() };
        let roster = Roster { sequence: 1, seats: vec![seat(true), seat(false), seat(false)] };
        let own = Workload {
            gpus: vec![ionet_sandbox::Card { uuid: "GPU-0".into(), minor: None }],
            env: vec![("MASTER_PORT".into(), "1".into())],
            ..Workload::default()
        };
        let values = |is_ray, name| {
            let env = adapt(own.clone(), is_ray, 2, &roster).env.into_iter();
            env.filter(|(known, _)| known == name).map(|(_, value)| value).collect::<String>()
        };
        let names = ["IONET_NODE", "NODE_RANK", "NNODES", "MASTER_ADDR", "MASTER_PORT", "PET_NPROC_PER_NODE"];
        assert_eq!(names.map(|name| values(false, name)), ["node-2", "1", "2", "10.77.0.2", "1", "8"]);
        assert_eq!(["IONET_GPUS", "WORLD_SIZE"].map(|name| values(true, name)), ["8", ""]);
    }
}
