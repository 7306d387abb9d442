//! What the API server fills into a pod template, and the zero values that it drops.

use serde_json::{Map, Value};

/// A value that is the same as leaving its field out.
enum Unset {
    Text(&'static str),
    Number(u64),
    False,
    EmptyMap,
}

/// The unset value of the field `key` within the field `parent`.
fn unset(parent: &str, key: &str) -> Option<Unset> {
    use Unset::{EmptyMap, False, Number, Text};
    Some(match (parent, key) {
        (_, "metadata") | ("spec", "securityContext") | ("containers" | "initContainers", "resources") => EmptyMap,
        ("spec", "dnsPolicy") => Text("ClusterFirst"),
        ("spec", "restartPolicy") => Text("Always"),
        ("spec", "schedulerName") => Text("default-scheduler"),
        ("spec", "terminationGracePeriodSeconds") => Number(30),
        ("spec", "hostNetwork" | "hostPID" | "hostIPC") => False,
        ("spec", "volumeMode") => Text("Filesystem"),
        (_, "terminationMessagePath") => Text("/dev/termination-log"),
        (_, "terminationMessagePolicy") => Text("File"),
        (_, "stdin" | "stdinOnce" | "tty") => False,
        ("ports", "protocol") => Text("TCP"),
        (_, "hostPort" | "initialDelaySeconds") => Number(0),
        (_, "timeoutSeconds" | "successThreshold") => Number(1),
        (_, "periodSeconds") => Number(10),
        (_, "failureThreshold") => Number(3),
        ("httpGet", "path") => Text("/"),
        ("httpGet", "scheme") => Text("HTTP"),
        ("fieldRef", "apiVersion") => Text("v1"),
        ("resourceFieldRef", "divisor") => Text("0"),
        ("fileKeyRef", "optional") => False,
        // A CSI volume keeps an explicit `false`.
        (_, "readOnly") if parent != "csi" => False,
        // A volume without a source is an `emptyDir`.
        ("volumes", "emptyDir") => EmptyMap,
        (_, "defaultMode") => Number(0o644),
        ("serviceAccountToken", "expirationSeconds") => Number(3_600),
        ("iscsi", "iscsiInterface") => Text("default"),
        ("rbd", "pool") => Text("rbd"),
        ("rbd", "user") => Text("admin"),
        ("rbd", "keyring") => Text("/etc/ceph/keyring"),
        ("azureDisk", "cachingMode") => Text("ReadWrite"),
        ("azureDisk", "kind") => Text("Shared"),
        ("azureDisk", "fsType") => Text("ext4"),
        _ => return None,
    })
}

/// Whether an empty string in this field is stored, and so differs from none.
fn keeps_empty_text(parent: &str, key: &str) -> bool {
    matches!(key, "storageClassName" | "volumeAttributesClassName" | "runtimeClassName" | "apiGroup")
        || matches!((parent, key), ("csi", "fsType") | (_, "mountPropagation" | "localhostProfile"))
}

/// Whether a field says no more than its absence would.
pub fn is(parent: &str, key: &str, value: &Value) -> bool {
    match (value, unset(parent, key)) {
        (Value::Array(items), _) => items.is_empty(),
        (Value::String(text), _) if text.is_empty() => !keeps_empty_text(parent, key),
        (Value::String(text), Some(Unset::Text(default))) => text == default,
        (Value::Number(number), Some(Unset::Number(default))) => {
            // Only these three can hold a zero. Elsewhere it asks for the default.
            let holds_zero = matches!(key, "terminationGracePeriodSeconds" | "defaultMode" | "expirationSeconds");
            number.as_u64().is_some_and(|number| number == default || (number == 0 && !holds_zero))
        }
        (Value::Bool(set), Some(Unset::False)) => !set,
        (Value::Object(fields), Some(Unset::EmptyMap)) => fields.is_empty(),
        _ => false,
    }
}

/// Whether a manifest can spell out a plain value of this field that leaves no trace in the canonical form.
pub fn exists(parent: &str, key: &str) -> bool {
    matches!(key, "imagePullPolicy" | "pullPolicy" | "value")
        || unset(parent, key).is_some_and(|unset| !matches!(unset, Unset::EmptyMap))
}

/// Drops the defaults that depend on another field of the same map.
pub fn drop_dependent(name: &str, fields: &mut Map<String, Value>) {
    let (image, policy) = match name {
        "containers" | "initContainers" => ("image", "imagePullPolicy"),
        "image" => ("reference", "pullPolicy"),
        "spec" => return merge_service_account(fields),
        _ => return,
    };
    let default = default_pull_policy(fields.get(image).and_then(Value::as_str).unwrap_or_default());
    if fields.get(policy).is_some_and(|policy| policy == default) {
        fields.remove(policy);
    }
}

/// `serviceAccount` is an old name of `serviceAccountName`, and the server fills in both.
fn merge_service_account(spec: &mut Map<String, Value>) {
    if let Some(old) = spec.remove("serviceAccount")
        && spec.get("serviceAccountName").is_none_or(|name| name == "")
    {
        spec.insert("serviceAccountName".into(), old);
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
    // A colon before the last slash belongs to the registry's port.
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if matches!((tag, digest), (Some("latest"), _) | (None, None)) { "Always" } else { "IfNotPresent" }
}
