//! The Jobs' endpoint lets in only the Pod of the run, and only so much.

use reqwest::{Certificate, Client};
use serde_json::json;

use super::harness::Namespace;
use crate::support::manifests::{check, warehouse};
use crate::support::{assert_mentions, block_on, run};

#[test]
fn only_the_pod_of_a_run_may_claim_or_report_it() {
    let namespace = Namespace::operated();
    let lock = namespace.database.lock("t");
    namespace.apply(&[warehouse(json!({})), check("c", json!({}))]);
    namespace.database.await_running(1);

    let pods = namespace.all("pods");
    let pod = |component: &str| {
        pods.iter().find(|pod| pod["metadata"]["labels"]["app.kubernetes.io/component"] == component).unwrap()
    };
    let token = |component: &str, audience: &str| {
        let (name, account) = (
            pod(component)["metadata"]["name"].as_str().unwrap(),
            pod(component)["spec"]["serviceAccountName"].as_str().unwrap(),
        );
        namespace.kubectl(&[
            "create",
            "token",
            account,
            "--audience",
            audience,
            "--bound-object-kind=Pod",
            "--bound-object-name",
            name,
        ])
    };
    let certificate = pod("job")["spec"]["containers"][0]["env"][2]["value"].as_str().unwrap();
    let client = Client::builder()
        .tls_certs_only([Certificate::from_pem(certificate.as_bytes()).unwrap()])
        .no_proxy()
        .build()
        .unwrap();
    let run = format!(
        "https://assay.{}.svc:8443/v1/runs/{}",
        namespace.name,
        pod("job")["metadata"]["labels"]["assay.dev/run"].as_str().unwrap()
    );
    let answers = |token: &str| {
        let requests =
            [client.post(format!("{run}/claim")), client.put(format!("{run}/tables/0")).json(&json!({"findings": []}))];
        requests.map(|request| {
            block_on(async { request.bearer_auth(token.trim()).send().await }).unwrap().status().as_u16()
        })
    };

    assert_eq!(answers(""), [401, 401]);
    assert_eq!(answers("not a token"), [401, 401]);
    assert_eq!(answers(&token("job", "https://kubernetes.default.svc.cluster.local")), [401, 401]);
    assert_eq!(answers(&namespace.kubectl(&["create", "token", "default", "--audience=assay.dev/jobs"])), [401, 401]);
    assert_eq!(answers(&token("operator", "assay.dev/jobs")), [403, 403]);
    let own = token("job", "assay.dev/jobs");
    assert_eq!(answers(&own), [200, 422]);

    drop(lock);
    namespace.expect("qc/c", "Passing=False/Failed");
    assert_eq!(answers(&own), [410, 410]);
}

#[test]
fn results_too_large_for_a_report_or_a_status_keep_their_verdicts() {
    let (namespace, columns) = (Namespace::operated(), Vec::from_iter((0..64).map(|index| format!("c{index}"))));
    let values = String::from_iter(columns.iter().map(|name| format!(", repeat('x', 1000) AS {name}")));
    namespace.database.execute(&format!("CREATE TABLE wide AS SELECT id{values} FROM generate_series(1, 100) id"));
    // Each has 6 MB of samples.
    let sampled = (0..6).map(|index| {
        let spec = json!({"table": "wide", "rule": "maxValue", "fields": ["id"], "properties": {"value": -index}, "sampleColumns": columns});
        check(&format!("sampled-{index}"), spec)
    });
    let list = Vec::from_iter((0..10_000).map(|index| format!("{index:0>90}")));
    let listed = check("listed", json!({"table": "listed", "rule": "expectedValues", "properties": {"list": list}}));
    namespace.database.execute("CREATE TABLE listed AS SELECT 'x'::text AS d");
    namespace.apply(&Vec::from_iter(sampled));
    run("kubectl", &["create", "--namespace", &namespace.name, "-f-"], listed.to_string()).succeeded();
    namespace.apply(&[warehouse(json!({"sampleRows": 100}))]);

    for name in ["qc/listed", "qc/sampled-0", "qc/sampled-5"] {
        namespace.expect(name, "Passing=False/Failed");
    }
    let logs = namespace.kubectl(&["logs", "--tail=-1", "--selector=app.kubernetes.io/component=job"]);
    assert_mentions(&logs, &["the report is too large"]);
}
