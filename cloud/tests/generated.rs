use std::path::Path;
use std::{env, fs};

#[test]
fn the_committed_openapi_document_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../generated/cloud-openapi.json");
    let current = format!("{:#}\n", ionet_cloud::openapi());
    if env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") {
        fs::write(&path, &current).unwrap();
    }
    assert!(
        fs::read_to_string(&path).is_ok_and(|committed| committed == current),
        "run this test with UPDATE_GENERATED=1"
    );
}
