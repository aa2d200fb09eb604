//! A rough reading of source text, which also serves for languages that the graph has no grammar for.

use regex::Regex;

use crate::dataset::patch::indent_of;
use locarena_base::paths;
use locarena_base::text::pattern;

/// The file without its comments, docstrings and layout. Two versions with the same bare text do the same.
pub fn bare(path: &str, source: &str) -> String {
    let language = paths::language(path).unwrap_or_default();
    let Some((comment_marks, tokens)) = syntax_of(language) else {
        return source.to_string();
    };
    let is_python = language == "python";
    let mut bare = String::new();
    // Python's indent counts, where a statement starts.
    let mut indent = Some("\n");
    let mut depth = 0usize;
    for token in tokens.find_iter(source).map(|found| found.as_str()) {
        if token.starts_with('\n') {
            indent = (depth == 0).then_some(token);
            continue;
        }
        let is_comment = comment_marks.iter().any(|mark| token.starts_with(mark));
        let is_long_string = token.ends_with("\"\"\"") || token.ends_with("'''");
        if is_comment || (is_python && is_long_string && indent.is_some()) {
            continue;
        }
        match token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        if let Some(indent) = indent.take()
            && is_python
        {
            bare += indent;
        }
        bare += token;
        bare.push(' ');
    }
    bare
}

/// What starts a comment, and the tokens. A string is one token, so that a `#` or `//` in it starts nothing.
fn syntax_of(language: &str) -> Option<(&'static [&'static str], &'static Regex)> {
    match language {
        "python" => Some((
            &["#"],
            pattern!(
                r#"(?x) \#.* | [rRuU]? (?: """(?s:\\.|.)*?""" | '''(?s:\\.|.)*?''' )
                  | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \n[\x20\t]* | (?-u:\w)+ | \S"#
            ),
        )),
        // Here a `#` has other uses too, so only one before a space counts.
        "ruby" | "shell" | "r" | "elixir" | "julia" | "perl" => Some((
            &["# ", "=begin"],
            pattern!(
                r#"\$#|# .*|(?ms:^=begin\b.*?^=end\b)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?-u:\w)+|\S"#
            ),
        )),
        // `#[` starts an attribute.
        "php" => Some((
            &["//", "/*", "#"],
            pattern!(
                r#"(?x) //.* | /\*(?s:.*?)\*/ | \#[^\[\n].*
                  | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | (?-u:\w)+ | \\. | \S"#
            ),
        )),
        "java" | "kotlin" | "rust" | "go" | "javascript" | "typescript" | "c" | "c++" | "c#"
        | "swift" | "scala" | "groovy" | "dart" | "zig" | "solidity" => Some((
            &["//", "/*"],
            pattern!(
                r#"(?x) //.* | /\*(?s:.*?)\*/ | """(?s:.*?)""" | `[^`]*`
                  | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | (?-u:\w)+ | \\. | \S"#
            ),
        )),
        _ => None,
    }
}

/// The function, type or constant that a line starts to define.
pub fn defined_name(line: &str) -> Option<&str> {
    let by_keyword = pattern!(
        r#"(?x) ^\s* (?:[\w@()"]+\s+)*?
          (?:def|fn|func|fun|function|class|struct|enum|trait|interface|module|object|impl)\b
          \s* (?:<[^>]*>\s*|\([^)]*\)\s*)? (?:[\w<>:]+\s+for\s+|class\s+)? (?:\w+\.)? (?<name>[A-Za-z_]\w*)"#
    );
    // As in C and Java, where a type comes before the name, or in JavaScript, where nothing need.
    let by_signature = pattern!(
        r"(?x) ^\s* (?:[\w:<>,.?*&\[\]]+\s+)+ [*&]* (?:\w+::)* (?<name>[A-Za-z_]\w*) \s* \( [^;]* $
             | ^\s* (?:\w+::)* (?<bare>[A-Za-z_]\w*) \s* \( [^;()]* \) [^;()]* \{ \s* $"
    );
    let by_assignment = pattern!(
        r"^(?:(?:export|pub|const|static|let|var|val|#define)\s+)*(?<name>[A-Za-z_]\w*)\s*(?::[^=]+)?=[^=]"
    );
    let is_statement = pattern!(
        r"^\s*(?:\}\s*)?(?:(?:if|else|elif|for|foreach|while|switch|match|when|case|catch|except|with|using|try|return|throw|raise|new|await|yield|assert|not|and|or)\b|//|/\*|\*|#)"
    );
    if is_statement.is_match(line) {
        return None;
    }
    let found = [by_keyword, by_signature, by_assignment]
        .into_iter()
        .find_map(|shape| shape.captures(line))?;
    let name = found.name("name").or_else(|| found.name("bare"))?;
    Some(name.as_str())
}

/// The definitions that hold a line of this `indent` below the lines `above`, innermost first.
pub fn names_around<'a>(above: &[&'a str], mut indent: usize) -> Vec<&'a str> {
    let mut names = Vec::new();
    for line in above.iter().rev() {
        // These end a signature that starts further up, or stand outside the indentation.
        let is_aside = pattern!(r"^\s*($|[){#]|//|/?\*|where\b|\w+:\s*$)").is_match(line);
        if is_aside || indent_of(line) >= indent {
            continue;
        }
        indent = indent_of(line);
        names.extend(defined_name(line));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_makes_a_difference() {
        let same = [
            (
                "a.py",
                "def f():\n    \"\"\"Old.\"\"\"\n    return 1\n",
                "def f():\n    '''New.\n\n    More.'''\n\n    return 1  # why\n",
            ),
            ("a.py", "f(a, b)\n", "f(\n    a,\n    b\n)\n"),
            (
                "a.rs",
                "/// Old.\nfn f() { g() }\n",
                "/** New. */\nfn f() {\n    g()\n}\n",
            ),
            ("a.rb", "=begin\nOld\n=end\nf\n", "=begin\nNew\n=end\nf\n"),
            ("a.php", "# Old\nf();\n", "# New\nf();\n"),
            ("a.rb", "# Old\nputs 1\n", "# New\nputs 1\r\n"),
        ];
        for (path, old, new) in same {
            assert_eq!(bare(path, old), bare(path, new), "{new}");
        }
        let different = [
            ("a.py", "if a:\n    f()\n    g()\n", "if a:\n    f()\ng()\n"),
            ("a.py", "sql = \"\"\"old\"\"\"\n", "sql = \"\"\"new\"\"\"\n"),
            (
                "a.py",
                "f(\n    \"\"\"old\"\"\"\n)\n",
                "f(\n    \"\"\"new\"\"\"\n)\n",
            ),
            ("a.py", "colour = '#fff'\n", "colour = '#000'\n"),
            ("a.php", "#[Old]\nf();\n", "#[New]\nf();\n"),
            ("a.js", "get('http://old')\n", "get('http://new')\n"),
            ("a.c", "puts(\"a b\");\n", "puts(\"a  b\");\n"),
            ("a.rb", "x = %(#{old})\n", "x = %(#{new})\n"),
        ];
        for (path, old, new) in different {
            assert_ne!(bare(path, old), bare(path, new), "{new}");
        }
    }

    #[test]
    fn definitions_are_found_in_each_style() {
        for (line, name) in [
            ("    async def total(self):", "total"),
            ("pub(crate) fn total<T>(items: T) {", "total"),
            ("impl<T> Display for Cart<T> {", "Cart"),
            ("func (c *Cart) Total() int {", "Total"),
            ("  public static List<Item> total(int a) {", "total"),
            ("static int *Cart::total(int a,", "total"),
            ("  total(items) {", "total"),
            ("export const total = (items) => {", "total"),
            ("  def self.total", "total"),
        ] {
            assert_eq!(defined_name(line), Some(name), "{line}");
        }
        for line in [
            "  if (total(a)) {",
            "  return total(a)",
            "  total(a);",
            "  x = 1",
        ] {
            assert_eq!(defined_name(line), None, "{line}");
        }
        let above = [
            "class Cart:",
            "    def other(self):",
            "        pass",
            "    def total(",
            "        self,",
            "    ):",
            "        if a:",
        ];
        assert_eq!(names_around(&above, 12), ["total", "Cart"]);
    }
}
