//! An image like Jupyter's: private, with a user of its own and a start script.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};

use ionet_testkit::engine::{LOGIN, REGISTRY, Registry, install_busybox, install_program};
use ionet_testkit::eventually;
use tempfile::TempDir;

use super::{PODMAN, Week, printed};

const START: &str = r#"#!/bin/sh
echo run >> /data/runs
echo "$(id -u) $* $GREETING $(wc -l < /data/runs)"
exec httpd -f -p 8888 -h /data
"#;

impl Week {
    /// Gives its name, in a registry on each host's own loopback, which asks for a login.
    pub fn publish_an_image(&mut self) -> (String, [Registry; 2]) {
        let (root, storage) = (TempDir::new().unwrap(), self.renter.home.join("registry"));
        let (root, engine) = (root.path(), &self.hosts[PODMAN].engine);
        install_busybox(root).unwrap();
        install_program(root, "rsync").unwrap();
        fs::create_dir_all(root.join("home/jovyan")).unwrap();
        chown(root.join("home/jovyan"), Some(1000), Some(100)).unwrap();
        fs::write(
            root.join("etc/passwd"),
            "root:x:0:0::/root:/bin/sh\njovyan:x:1000:100::/home/jovyan:/bin/sh\n",
        )
        .unwrap();
        fs::write(root.join("bin/start"), START).unwrap();
        fs::set_permissions(root.join("bin/start"), fs::Permissions::from_mode(0o755)).unwrap();
        let image = format!("{REGISTRY}/team/notebook:1");
        let changes =
            ["USER 1000", "WORKDIR /home/jovyan", r#"ENTRYPOINT ["/bin/start"]"#, r#"CMD ["usual"]"#];
        engine.import(&image, root, &changes).unwrap();

        fs::create_dir(&storage).unwrap();
        let open = Registry::start(engine.on_host("docker-registry"), REGISTRY, &storage, false).unwrap();
        engine.push(&image).unwrap();
        engine.client(["rmi", &image]).unwrap();
        drop(open);
        self.variables.push(("PASSWORD", LOGIN.1.into()));
        (
            image,
            self.hosts.each_ref().map(|host| {
                Registry::start(host.engine.on_host("docker-registry"), REGISTRY, &storage, true).unwrap()
            }),
        )
    }

    pub fn starts_a_box(&self, image: &str, host: usize, runs: &str) {
        let keys = "name: box\nhours: 1\nargs: [--lab]\nvolume: /data\nworkdir: /home/jovyan\ninputs: [.]";
        let login = format!("registry: {{username: {}, password: $PASSWORD}}", LOGIN.0);
        self.write("project/job.yaml", format!("image: {image}\n{keys}\n{login}"));
        self.write("project/src/train.py", "pass\n");
        let device = self.await_offer(host);
        printed(
            &mut self
                .ionet(&format!("run project/job.yaml --device {device} --env GREETING=hi --detach --yes")),
        );
        eventually("it has logged", || self.json("cluster logs box") != serde_json::json!([]));
        assert_eq!(self.json("cluster logs box")[0]["text"], format!("1000 --lab hi {runs}\n"));
        let script = "touch new src/new && echo more >> src/train.py && stat -c %u . src src/train.py /data && ulimit -n";
        let owners = printed(self.ionet("ssh box --").arg(script));
        let (owners, files) = owners.split_at(20);
        assert_eq!(owners, "1000\n".repeat(4));
        assert!(files.trim().parse::<u32>().unwrap() > 1024, "{files}");
    }
}
