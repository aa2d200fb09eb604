//! Valid Kotlin that the grammar misreads when it is left alone.

use super::*;

/// Each has the class `A` from its first line to its last, with the methods `f` and `g`.
const MISREAD: &[&str] = &[
    "class A(b: B) : B by b {\n    fun f() {}\n    fun g() {}\n}\n",
    "class A<T>\n@Inject internal constructor(val b: B) {\n    fun f() {}\n    fun g() {}\n}\n",
    "class A {\n    fun f() {\n        val s = $$\"{\\\"$a\\\": 1}\"\n    }\n    fun g() {}\n}\n",
    "class A {\n    fun f() = run(suspend = true)\n    fun g() = suspend { 1 }\n}\n",
    "class A {\n    var b: Int\n        get() = 1\n        @Hide(\"c\") // why\n        set(v) {}\n    fun f() {}\n    fun g() {}\n}\n",
    "class A {\n    fun f() {\n        b()\n        (c as D)\n        (e)(\n  ( [ \"${ \"}\" }\"\n    }\n    fun g() {}\n}\n",
    "class A {\n    fun f() = '\0'\n    fun g() {}\n}\n",
    "class A {\n    context(log: Log)\n    fun f() {}\n    fun g() {}\n}\n",
    "@Suppress(\"a\")\n@Api\npublic actual open class A {\n    fun f() {}\n    fun g() {}\n}\n",
    "enum class A {\n    B { fun f() = 1 };\n    fun g() {}\n}\n",
];

#[test]
fn a_class_keeps_its_lines_and_its_methods() {
    for source in MISREAD {
        for source in [source.to_string(), source.replace('\n', "\r\n")] {
            let definitions = Grammar::Kotlin.facts(&source).definitions;
            let names: Vec<&str> = definitions.iter().map(|found| &*found.name).collect();
            assert_eq!(names, ["A", "A.f", "A.g"], "{source}");
            let lines = source.lines().count() as u32;
            assert_eq!(
                (definitions[0].first_line, definitions[0].last_line),
                (1, lines),
                "{source}"
            );
            assert_eq!(definitions[2].last_line, lines - 1, "{source}");
        }
    }
}

#[test]
fn what_is_mended_keeps_its_edges() {
    check(
        "//- A.kt\n@Mark(Arg::class)\nclass A : Base by Inner() {\n    fun f() {\n        help()\n        ) ]\n    }\n}
//- Mark.kt\n@Target(CLASS) annotation class Mark\n//- Arg.kt\nclass Arg\n//- Base.kt\ninterface Base
//- Inner.kt\nclass Inner\n//- Help.kt\nfun help() {}\n",
        &[
            "A.kt imports Mark.kt",
            "A.kt imports Arg.kt",
            "A.kt imports Inner.kt",
            "A.kt imports Base.kt",
            "A.kt inherits Base.kt",
            "A.kt imports Help.kt",
            "A.kt calls Help.kt",
        ],
    );
}

#[test]
fn an_annotation_at_the_end_of_the_text_ends_the_parse() {
    for ending in ["@Mark", "@Mark(a, b", &"@Mark\n".repeat(20_000)] {
        let source = format!("class A {{\nval b = 1\n{ending}");
        assert!(!Grammar::Kotlin.facts(&source).clean);
    }
}
