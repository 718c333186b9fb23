//! Whether two values mean the same to the API server.

use serde_json::Value;

use super::shape::Shape;
use crate::inventory::is_opaque;
use crate::yaml::Unknown;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    Unknown,
    Different,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparer {
    /// A numbered placeholder stands for the same secret on both sides.
    pub placeholders_agree: bool,
    /// Otherwise a scalar that only the live value has may be a default.
    pub knows_defaults: bool,
}

impl Comparer {
    pub fn is_unknown_text(self, text: &str) -> bool {
        let has_placeholder = || text.contains("<<variable-") || text.contains("<<value-");
        Unknown::Encrypted.is_in(text)
            || Unknown::Unresolved.is_in(text)
            || is_opaque(text)
            || (!self.placeholders_agree && has_placeholder())
    }

    pub fn is_unknown(self, value: &Value) -> bool {
        value.as_str().is_some_and(|text| self.is_unknown_text(text))
    }

    /// An absent value is null.
    pub fn compare(self, shape: Shape, live: &Value, wanted: &Value) -> Likeness {
        let from = |is_same: bool| if is_same { Likeness::Same } else { Likeness::Different };
        match (live, wanted) {
            (_, Value::String(text)) if Unknown::Unresolved.is_in(text) => Likeness::Unknown,
            (Value::Null, _) | (_, Value::Null) => from(live == wanted),
            _ if self.is_unknown(live) || self.is_unknown(wanted) => Likeness::Unknown,
            (Value::Object(left), Value::Object(right)) => {
                let keys = left.keys().chain(right.keys().filter(|key| !left.contains_key(*key)));
                let field = |key: &String| match (&live[key], &wanted[key]) {
                    (extra, Value::Null) if !self.knows_defaults && may_be_default(extra) => Likeness::Unknown,
                    (live, wanted) => self.compare(shape.field(key), live, wanted),
                };
                keys.map(field).max().unwrap_or(Likeness::Same)
            }
            (Value::Array(left), Value::Array(right)) if left.len() == right.len() => {
                let items = left.iter().zip(right).map(|(live, wanted)| self.compare(shape.element(), live, wanted));
                items.max().unwrap_or(Likeness::Same)
            }
            _ if matches!(shape, Shape::Quantity) && quantity(live).is_some() => {
                from(quantity(live) == quantity(wanted))
            }
            (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
                from(left.as_f64() == right.as_f64())
            }
            _ => from(live == wanted),
        }
    }
}

/// Defaults are scalars, and maps of them.
pub fn may_be_default(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(may_be_default),
        _ => true,
    }
}

/// A Kubernetes quantity in billionths, rounded up as the server does.
pub fn quantity(value: &Value) -> Option<i128> {
    let text: String = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let (number, suffix) = text.split_at(text.find(|it: char| it.is_ascii_alphabetic()).unwrap_or(text.len()));
    let (binary, decimal): (u32, i32) = match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" | "G" | "T" | "P" | "E" => (0, 6 + 3 * "MGTPE".find(suffix)? as i32),
        "Ki" | "Mi" | "Gi" | "Ti" | "Pi" | "Ei" => (10 + 10 * "KMGTPE".find(&suffix[..1])? as u32, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()),
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = [whole, fraction].concat().parse::<i128>().ok()?.checked_mul(1 << binary)?;
    let exponent: i32 = (decimal + 9).checked_sub(fraction.len().try_into().ok()?)?;
    let scale: i128 = 10_i128.checked_pow(exponent.unsigned_abs())?;
    if exponent >= 0 { digits.checked_mul(scale) } else { Some(digits / scale + (digits % scale).signum()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const EXACT: Comparer = Comparer { placeholders_agree: true, knows_defaults: true };

    #[test]
    fn quantities_compare_by_amount_and_only_at_quantity_paths() {
        for (live, git) in
            [("1", json!("1000m")), ("500m", json!(0.5)), ("512Mi", json!("0.5Gi")), ("1k", json!("1e3"))]
        {
            assert_eq!(EXACT.compare(Shape::Quantity, &json!(live), &git), Likeness::Same, "{live}");
            assert_eq!(EXACT.compare(Shape::Scalar, &json!(live), &git), Likeness::Different, "{live}");
        }
        assert_eq!(EXACT.compare(Shape::Quantity, &json!("1G"), &json!("1Gi")), Likeness::Different);
        assert_eq!(quantity(&json!("1e9999")), None);
    }

    #[test]
    fn a_port_name_is_no_number_but_a_float_is() {
        assert_eq!(EXACT.compare(Shape::Scalar, &json!(80), &json!("80")), Likeness::Different);
        assert_eq!(EXACT.compare(Shape::Scalar, &json!(1), &json!(1.0)), Likeness::Same);
    }

    #[test]
    fn what_is_encrypted_or_unread_is_never_different() {
        for git in ["ENC[AES256_GCM,data:x]", &Unknown::value_of("a"), "<<withheld>>"] {
            assert_eq!(EXACT.compare(Shape::Unknown, &json!(["a", 1]), &json!([git, 1])), Likeness::Unknown);
            assert_eq!(EXACT.compare(Shape::Unknown, &json!(["a", 1]), &json!([git, 2])), Likeness::Different);
        }
    }
}
