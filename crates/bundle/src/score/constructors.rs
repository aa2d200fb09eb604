//! A class and its constructor count as one symbol.

use locarena_base::paths;

/// Each pair stands at the rank of whichever comes first.
pub fn with_classes_for_constructors(symbols: &[String]) -> Vec<String> {
    let mut distinct = Vec::new();
    for symbol in symbols {
        let symbol = class_constructed_by(symbol).unwrap_or_else(|| symbol.clone());
        if !distinct.contains(&symbol) {
            distinct.push(symbol);
        }
    }
    distinct
}

/// `path:Class`, if `symbol` is a constructor by its language's rule or custom.
fn class_constructed_by(symbol: &str) -> Option<String> {
    let (path, name) = symbol.rsplit_once(':')?;
    let extension = paths::extension(path);
    let Some((class, member)) = name.rsplit_once('.') else {
        let made = name.strip_prefix("New")?;
        let is_go_constructor = extension == "go" && made.starts_with(char::is_uppercase);
        return is_go_constructor.then(|| format!("{path}:{made}"));
    };
    let own_name = class.rsplit('.').next().unwrap_or(class);
    let constructors: &[&str] = match extension {
        "py" | "pyi" | "pyx" => &["__init__", "__new__"],
        "kt" | "kts" | "swift" => &[own_name, "constructor", "init", "<init>"],
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => &["constructor"],
        "rs" => &["new"],
        "rb" => &["initialize"],
        "php" => &["__construct"],
        "go" => &[],
        _ => &[own_name, "constructor", "<init>"],
    };
    constructors
        .contains(&member)
        .then(|| format!("{path}:{class}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constructor_is_its_class_in_every_language() {
        for (constructor, class) in [
            ("a.py:Outer.Cart.__init__", "a.py:Outer.Cart"),
            ("A.java:Cart.Cart", "A.java:Cart"),
            ("A.java:Cart.<init>", "A.java:Cart"),
            ("A.kt:Cart.constructor", "A.kt:Cart"),
            ("A.kt:Cart.init", "A.kt:Cart"),
            ("a.ts:Cart.constructor", "a.ts:Cart"),
            ("a.rs:Cart.new", "a.rs:Cart"),
            ("a.go:NewCart", "a.go:Cart"),
            ("a.rb:Cart.initialize", "a.rb:Cart"),
            ("a.php:Cart.__construct", "a.php:Cart"),
            ("a.cs:Cart.Cart", "a.cs:Cart"),
        ] {
            assert_eq!(class_constructed_by(constructor).as_deref(), Some(class));
        }
        for method in [
            "a.py:Cart.new",
            "A.java:Cart.init",
            "a.py:NewCart",
            "a.go:Newline",
            "a.py:__init__",
        ] {
            assert_eq!(class_constructed_by(method), None, "{method}");
        }
    }
}
