//! Flag values that become parts of API paths.

fn is_dns_label(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(allowed) && text.trim_matches('-') == text
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    let valid = text.len() <= 63 && is_dns_label(text);
    valid.then(|| text.to_owned()).ok_or("expected up to 63 lower-case letters, digits and inner hyphens")
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    let valid = text.len() <= 253 && text.split('.').all(is_dns_label);
    valid.then(|| text.to_owned()).ok_or("expected up to 253 lower-case letters, digits and inner hyphens or dots")
}
