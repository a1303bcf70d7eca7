//! Who may do what, through kubectl, the REST API and the dashboard.

use serde_json::{Value, json};

use super::harness::Namespace;
use super::people::{Person, Reply};
use crate::support::manifests::{channel, check, merged, silence, template, warehouse};
use crate::support::{Finished, assert_mentions, unique};

/// Each action, and the roles that may do it.
const MATRIX: [(&str, &str); 11] = [
    ("read", "reporter runner drafter author"),
    ("see samples", "author"),
    ("run", "runner author"),
    ("create a draft", "drafter author"),
    ("edit a draft", "drafter author"),
    ("activate", "author"),
    ("create", "author"),
    ("edit", "author"),
    ("silence", "author"),
    ("triage", "author"),
    ("delete", "author"),
];

#[track_caller]
fn by_kubectl(finished: Finished) -> bool {
    assert!(finished.exit == 0 || finished.stderr.contains("Forbidden"), "{}", finished.stderr);
    finished.exit == 0
}

#[track_caller]
fn by_http(reply: Reply) -> bool {
    assert!(reply.status < 400 || reply.status == 403, "{} {}", reply.status, reply.text);
    reply.status < 400
}

/// Whether it worked, by each way that offers the action.
fn attempt(action: &str, person: &Person, anomaly: &dyn Fn() -> Value) -> Vec<bool> {
    let namespace = person.namespace;
    let (failing, table) =
        (namespace.id("QualityCheck", "c"), assay::controller::container_id(&namespace.name, "db", "main.t"));
    let manual = |state: &str| check(&unique("c"), json!({"state": state, "schedule": "manual"}));
    let fresh = |state: &str| {
        let manifest = manual(state);
        namespace.apply(std::slice::from_ref(&manifest));
        let name = manifest["metadata"]["name"].as_str().unwrap().to_owned();
        namespace.expect(&format!("qc/{name}"), "Ready=True/Accepted");
        (format!("qc/{name}"), format!("/quality-checks/{}", namespace.id("QualityCheck", &name)))
    };
    let kubectl = |arguments: &[&str]| by_kubectl(person.kubectl(arguments, &Value::Null));
    let create = |manifest: Value| by_kubectl(person.kubectl(&["create", "--filename=-"], &manifest));
    let api = |request: &str, body| by_http(person.api(request, body));
    let change = |from: &str, to: &str| {
        let ((object, path), patch) = (fresh(from), json!({"spec": {"state": to, "coverage": 0.5}}).to_string());
        let tried = kubectl(&["patch", &object, "--type=merge", "--dry-run=server", "--patch", &patch]);
        vec![tried, api(&format!("PUT {path}"), json!({"description": "New.", "status": to}))]
    };
    match action {
        "read" => vec![
            kubectl(&["get", "qc/c"]),
            api(&format!("GET /quality-checks/{failing}"), Value::Null),
            api(&format!("GET /quality-checks/{failing}/runs"), Value::Null),
            api(&format!("GET /anomalies/{}", anomaly()["id"]), Value::Null),
            by_http(person.page(&format!("/checks/{failing}"))),
            by_http(person.page(&format!("/tables/{table}"))),
        ],
        "see samples" => [
            person.api("GET /anomalies", Value::Null),
            person.page(&format!("/checks/{failing}")),
            person.page(&format!("/tables/{table}")),
        ]
        .map(|reply| reply.text.contains("2021-08-17"))
        .into(),
        "run" => vec![
            kubectl(&["annotate", "--overwrite", "qc/c", &unique("assay.dev/run-requested=")]),
            kubectl(&["annotate", "--dry-run=server", &fresh("Draft").0, "assay.dev/load-1={}"]),
            api("POST /runs", json!({"quality_check_id": failing})),
            by_http(person.submit(&format!("/checks/{failing}/run"), "")),
        ],
        "create" | "create a draft" => {
            let state = if action == "create" { "Active" } else { "Draft" };
            let body = json!({"description": "New.", "rule": "notNull", "fields": ["id"], "container_id": table, "status": state, "schedule": "manual"});
            vec![create(manual(state)), api("POST /quality-checks", body)]
        }
        "edit a draft" => change("Draft", "Draft"),
        "activate" => [change("Draft", "Active"), change("Active", "Draft")].concat(),
        "edit" => [
            change("Active", "Active"),
            vec![kubectl(&["label", "--dry-run=server", "qc/c", "a=b"]), create(template(json!({})))],
        ]
        .concat(),
        "silence" => vec![
            create(silence(json!({}))),
            by_http(person.submit(&format!("/tables/{table}/silence"), "hours=1&reason=x")),
        ],
        "triage" => vec![
            api(&format!("PUT /anomalies/{}", anomaly()["id"]), json!({"assignee_id": 7})),
            by_http(person.submit(
                &format!("/anomalies/{}", anomaly()["id"]),
                &format!("status=Active&assignee=&version={}", anomaly()["version"]),
            )),
        ],
        _ => {
            let (object, path) = fresh("Draft");
            let tried = kubectl(&["delete", "--dry-run=server", &object]);
            vec![
                tried,
                api(&format!("DELETE {path}"), Value::Null),
                api(&format!("DELETE {path}?archive=false"), Value::Null),
            ]
        }
    }
}

#[test]
fn one_matrix_holds_through_kubectl_the_api_and_the_dashboard() {
    let namespace = Namespace::operated();
    namespace.apply(&[warehouse(json!({})), check("c", json!({"tags": ["walrus"]}))]);
    namespace.expect("qc/c", "Passing=False/Failed");
    namespace.await_service();
    let people = ["stranger", "reporter", "runner", "drafter", "author"].map(|role| (role, namespace.person(role)));
    let anomaly = || people[4].1.get("/anomalies")["items"][0].clone();
    for (action, allowed) in MATRIX {
        for (role, person) in &people {
            let found = attempt(action, person, &anomaly);
            assert_eq!(found, vec![allowed.contains(role); found.len()], "{role}: {action}");
        }
    }

    let metrics = |token| Reply::of(namespace.http("GET", "/metrics").bearer_auth(token)).status;
    assert_eq!([metrics(""), metrics(&people[4].1.token)], [401, 403]);
    let stranger = &people[0].1;
    for list in ["quality-checks", "quality-check-templates", "table-validations", "containers", "runs", "anomalies"] {
        assert_eq!(stranger.get(&format!("/{list}?namespace={}", namespace.name)), json!({"items": [], "total": 0}));
    }
    for page in ["/", "/tables"].map(|path| stranger.page(path).text.replace(&stranger.username, "")) {
        assert!(!page.contains(&namespace.name) && !page.contains("walrus") && !page.contains("1 failed"), "{page}");
    }
}

#[test]
fn an_author_can_be_narrowed_to_one_warehouse() {
    let namespace = Namespace::bare();
    let person = namespace.person("drafter");
    person.grant(json!([
        {"apiGroups": ["assay.dev"], "resources": ["warehouses"], "resourceNames": ["db"], "verbs": ["author"]},
        {"apiGroups": ["assay.dev"], "resources": ["qualitychecks", "qualitychecktemplates"], "verbs": ["create", "delete"]},
    ]));
    namespace.apply(&[check("theirs", json!({"warehouse": "other"}))]);
    let create = |manifest: Value| by_kubectl(person.kubectl(&["create", "--filename=-"], &manifest));
    let delete = |name| by_kubectl(person.kubectl(&["delete", "qc", name], &Value::Null));
    assert_eq!(
        [check("own", json!({})), check("c", json!({"warehouse": "other"})), template(json!({}))].map(create),
        [true, false, false]
    );
    assert_eq!(["own", "theirs"].map(delete), [true, false]);

    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
    let draft = |metadata| {
        create(merged(
            check("draft", json!({"warehouse": "other", "state": "Draft"})),
            json!({"metadata": merged(json!({"name": "draft"}), metadata)}),
        ))
    };
    assert_eq!(
        [json!({"ownerReferences": [owner]}), json!({"finalizers": ["a.example/b"]}), json!({})].map(draft),
        [false, false, true]
    );
}

#[test]
fn nobody_names_a_secret_a_volume_or_an_account_that_they_may_not_use() {
    let namespace = Namespace::bare();
    let person = namespace.person("reporter");
    person.grant(json!([
        {"apiGroups": ["assay.dev"], "resources": ["warehouses", "alertchannels"], "verbs": ["create"]},
        {"apiGroups": [""], "resources": ["secrets", "configmaps", "serviceaccounts"], "resourceNames": ["db"], "verbs": ["get", "impersonate"]},
    ]));
    let mount = |kind: &str, name| warehouse(json!({"job": {"mounts": [{"mountPath": "/a", kind: name}]}}));
    for (manifest, refusal) in [
        (mount("configMap", "db"), None),
        (warehouse(json!({"job": {"serviceAccountName": "db"}})), None),
        (channel("db", "slack", json!({})), None),
        (channel("db", "webhook", json!({})), Some("not signing")),
        (channel("theirs", "email", json!({})), Some("not theirs")),
        (warehouse(json!({"connection": {"secretKeyRef": {"name": "theirs", "key": "a"}}})), Some("not theirs")),
        (mount("secret", "theirs"), Some("not theirs")),
        (mount("configMap", "theirs"), Some("not theirs")),
        (mount("persistentVolumeClaim", "db"), Some("create Pods")),
        (warehouse(json!({"job": {"imagePullSecrets": [{"name": "theirs"}]}})), Some("not theirs")),
        (warehouse(json!({"job": {"serviceAccountName": "theirs"}})), Some("impersonate")),
    ] {
        let finished = person.kubectl(&["create", "--dry-run=server", "--filename=-"], &manifest);
        assert_eq!(finished.exit == 0, refusal.is_none(), "{manifest}: {}", finished.stderr);
        assert_mentions(&finished.stderr, refusal.as_slice());
    }
}
