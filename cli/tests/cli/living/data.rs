//! Inputs that the node fetches.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use ionet_testkit::s3::ScratchS3;

use super::{DOCKER, PODMAN, Week};
use crate::host::store;

const TREE: &str = r#"[{"type":"directory","path":"onnx"},{"type":"file","path":"onnx/model.bin","size":8}]"#;

/// A hub with one private model, and a web server that drops a download halfway. It reports each request.
fn serve() -> (String, mpsc::Receiver<String>) {
    let (listener, (seen, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request = Vec::from_iter(lines).join("\n").to_lowercase();
            let has = |words: &str| request.contains(words);
            let (status, length, body) = match () {
                () if has("/flaky.txt") && has("range: bytes=5-") => {
                    ("206 Partial\r\nContent-Range: bytes 5-10/11", 6, "whole\n")
                }
                () if has("/flaky.txt") => ("200 OK\r\nETag: \"1\"", 11, "half "),
                () if has("/team/model") && !has("bearer hf_secret") => ("401 Unauthorized", 0, ""),
                () if has("/api/models/team/model/tree/main") => ("200 OK", TREE.len(), TREE),
                () if has("/team/model/resolve/main/onnx/model.bin") => ("200 OK", 8, "weights\n"),
                () => ("404 Not Found", 0, ""),
            };
            write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
            )
            .ok();
            seen.send(request).ok();
        }
    });
    (url, requests)
}

impl Week {
    pub fn fetches_inputs_by_url(&mut self, s3: &ScratchS3) {
        let ((url, requests), store) = (serve(), store("s3://outputs/made", &s3.store().endpoint));
        self.variables.extend([("HF_ENDPOINT", url.clone()), ("HF_TOKEN", "hf_secret".into())]);
        let made = self.json(&self.run_on(
            PODMAN,
            &format!("{store}\noutputs: [/set]\ncommand: mkdir -p /set/a; echo rows > /set/a/1"),
        ));
        let bucket = format!("s3://outputs/made/{}/set", crate::harness::text(&made["cluster"]));

        let keys = "user: nobody\nworkdir: /work\nsecrets: [HF_TOKEN]";
        let inputs = format!("inputs: ['{bucket}', 'hf://team/model', '{url}/flaky.txt']");
        let command = "command: cat set/a/1 model/onnx/model.bin flaky.txt && rm set/a/1";
        assert_eq!(
            self.prints(DOCKER, &format!("{keys}\n{inputs}\n{command}")),
            "rows\nweights\nhalf whole\n"
        );
        let to_the_web = Vec::from_iter(requests.try_iter().filter(|request| request.contains("flaky")));
        assert!(to_the_web.len() == 2 && !to_the_web.concat().contains("hf_secret"), "{to_the_web:?}");

        let before = self.renter.balance("USDC");
        let refusal = |keys: &str, input: &str, name| {
            self.refusal(&self.run_on(PODMAN, &format!("{keys}\ninputs: ['{input}']")), name)
        };
        assert!(refusal(keys, "s3://outputs/absent", "InputNotFound").contains("s3://outputs/absent"));
        assert!(refusal("workdir: /work", "hf://team/model", "InputNotFound").contains("HF_TOKEN"));
        let message = refusal(keys, &format!("{url}/absent.txt"), "Declined");
        assert!(message.contains("absent.txt") && message.contains("404"), "{message}");
        assert_eq!(self.renter.balance("USDC"), before);
    }
}
