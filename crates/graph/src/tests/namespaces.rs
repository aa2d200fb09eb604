//! C, C++, C#, Ruby and PHP.

use proptest::prelude::*;

use super::*;

/// Compares a file's symbols, as `name first-last`. Windows' line ends must change nothing.
fn check_symbols(grammar: Grammar, source: &str, expected: &[&str]) {
    for source in [source.to_string(), source.replace('\n', "\r\n")] {
        let definitions = grammar.facts(&source).definitions;
        let symbols: Vec<String> = definitions
            .iter()
            .filter(|definition| definition.is_symbol())
            .map(|symbol| format!("{} {}-{}", symbol.name, symbol.first_line, symbol.last_line))
            .collect();
        assert_eq!(symbols, expected);
    }
}

#[test]
fn c_has_its_symbols_in_every_branch_and_among_macros() {
    let source = "#define MAX(a, b) \\\n  ((a) > (b))
typedef struct {\n  int x;\n} point_t;
API int prototype(void);
#ifdef WIN\nstatic BOOL WINAPI start(IN int a) {}\n#else\nstatic int start(int a) {}\n#endif
#if A\nint split(int a) {\n#else\nint split(long a) {\n#endif\n#define LOCAL(x) x\n}
#if 0\nint dead(void) {}\n#endif
HANDLER(on_read) {}
EXPORT(int) broken(void) {\n  ( ] \"}\";\n}
DWORD\nlast(void) {}\n";
    let expected = [
        "point_t 3-5",
        "start 8-8",
        "start 10-10",
        "split 13-18",
        "on_read 22-22",
        "broken 23-25",
        "last 26-27",
        "MAX 1-2",
    ];
    check_symbols(Grammar::C, source, &expected);
}

#[test]
fn cpp_names_leave_out_namespaces_and_template_arguments() {
    let source = "BEGIN_NAMESPACE\nnamespace shop {
template <class T, ENABLE_IF(sizeof(T) > 1)>\nclass API Cart final : Base<T> {
  Q_OBJECT\n public:\n  CONSTEXPR Cart(int a) : a_(a) {}\n  ~Cart() UNLOCK(mutex) {}
  int total() const;\n  Item* const a_ GUARDED_BY(mutex);\n};
template <class T>\nint Cart<T>::total() const { return R\"(})\"[0]; }
bool Item::operator ==(Item b) {}\ninline Item::operator bool() const {}\n}
TEST(Cart, Adds) {}\n";
    let expected = [
        "Cart 3-11",
        "Cart.Cart 7-7",
        "Cart.~Cart 8-8",
        "Cart.total 12-13",
        "Item.operator== 14-14",
        "Item.operator bool 15-15",
        "Cart.Adds 17-17",
    ];
    check_symbols(Grammar::Cpp, source, &expected);
    assert!(Grammar::Cpp.facts(source).clean);
}

#[test]
fn a_specialized_class_keeps_its_methods_beside_a_syntax_error() {
    let source = "template <class R>\nstruct Call<R(int), If<N == 1>> {\n  R run() { ( ]; }\n};
struct Out operator<<(Out a, int b) { ( ]; }\nvoid last() {}\n";
    let expected = ["Call 1-4", "Call.run 3-3", "operator<< 5-5", "last 6-6"];
    check_symbols(Grammar::Cpp, source, &expected);
}

#[test]
fn capitals_may_name_a_function_or_qualify_a_pointer() {
    let source = "API hash_t CRC32(char *RESTRICT const text) {\n}\n";
    for grammar in [Grammar::C, Grammar::Cpp] {
        check_symbols(grammar, source, &["CRC32 1-2"]);
        assert!(grammar.facts(source).clean);
    }
}

#[test]
fn csharp_ruby_and_php_have_their_symbols() {
    check_symbols(
        Grammar::CSharp,
        "namespace Shop;\nclass Cart<T> {\nCart() {}\nint Id { get; set; }\nint Total => 1;\nstring s = @\"\n#if 0\";
#if NEW\nvoid Add() { void Local() {} }\n#else\nvoid AddOld() {}\n#endif\n}\n",
        &["Cart 2-13", "Cart.Cart 3-3", "Cart.Total 5-5", "Cart.Add 9-9", "Cart.AddOld 11-11"],
    );
    check_symbols(
        Grammar::Ruby,
        "module Shop\nclass Cart\ndef initialize; end\nclass << self\ndef empty?; end\nend\nend
module Tax\ndef self.rate=(a); end\nend\nItem = Struct.new(:a) do\ndef price; end\nend\nend\n",
        &[
            "Cart 2-7",
            "Cart.initialize 3-3",
            "Cart.empty? 5-5",
            "Tax 8-10",
            "Tax.rate= 9-9",
            "Item 11-13",
            "Item.price 12-12",
        ],
    );
    check_symbols(
        Grammar::Php,
        "<p><?php\nnamespace Shop;\nclass Cart {\nfunction __construct() { new class { function inner() {} }; }\n}
namespace Other;\nfunction help() {}\n",
        &["Cart 3-5", "Cart.__construct 4-4", "help 7-7"],
    );
}

#[test]
fn an_include_is_found_without_a_search_path_and_a_call_needs_a_prototype() {
    check(
        "//- include/app/api.h\nint run(void);\nint poll_once(void);
//- src/run.c\n#include <app/api.h>\n#include <time.h>\nint run(void) { read(); poll_once(); }
//- src/time.h\n//- compat/read.c\nint read(void) {}
//- src/unix/poll.c\nint poll_once(void) {}\n//- src/win/poll.c\nint poll_once(void) {}
//- src/unix/os.h\n#include \"../../include/app/api.h\"\n//- src/win/os.h
//- src/unix/main.c\n#include \"os.h\"\n#if 0\n#include \"time.h\"\n#endif\nint main() { run(); poll_once(); }
//- tools/either.c\n#include \"os.h\"\n// #include \"time.h\"",
        &[
            "src/run.c imports include/app/api.h",
            "src/unix/os.h imports include/app/api.h",
            "src/unix/main.c imports src/unix/os.h",
            "src/unix/main.c calls src/run.c",
            "src/unix/main.c calls src/unix/poll.c",
        ],
    );
}

#[test]
fn an_extension_may_be_in_capitals() {
    check(
        "//- A.CPP\n#include \"B.H\"\n//- B.H\nclass B {};\n//- C.C\n#include \"B.H\"\nclass C : B {};",
        &["A.CPP imports B.H", "C.C imports B.H", "C.C inherits B.H"],
    );
}

#[test]
fn cpp_follows_a_field_from_its_header_to_a_method_in_another_file() {
    check(
        "//- cache.h\nnamespace db { struct Base {}; class Cache { void Get(); }; }
//- cache.cc\n#include \"cache.h\"\nusing namespace db;\nvoid Cache::Get() {}
//- table.h\n#include \"cache.h\"\nnamespace db { class Table : Base { void Read(); std::unique_ptr<Cache> cache_; }; }
//- table.cc\n#include \"table.h\"\nnamespace db { void Table::Read() { cache_->Get(); } }
//- other.cc\nnamespace web { struct Cache { void Get() {} }; }",
        &[
            "cache.cc imports cache.h",
            "table.h imports cache.h",
            "table.h inherits cache.h",
            "table.cc imports table.h",
            "table.cc calls cache.cc",
        ],
    );
}

#[test]
fn csharp_follows_usings_partial_classes_and_extensions() {
    check(
        "//- a/A.csproj\n//- b/B.csproj\n//- a/Usings.cs\nglobal using Shop.Core;
//- a/Cart.cs\nnamespace Shop.Core { partial class Cart {} }
//- a/Cart.Tax.cs\nnamespace Shop.Core { partial class Cart { void Tax() {} } }
//- a/Text.cs\nnamespace Shop; static class Text { static void Shout(this string s) {} }
//- a/Unused.cs\nnamespace Shop.Core; class Unused {}
//- a/Page.cs\nnamespace Shop.Web; class Page { Cart Cart { get; } void F() { Cart?.Tax(); \"\".Shout(); } }
//- b/Sub.cs\nusing Base = Shop.Web.Page; class Sub : Base { Cart unseen; }",
        &[
            "a/Page.cs imports a/Cart.cs",
            "a/Page.cs calls a/Cart.Tax.cs",
            "a/Page.cs calls a/Text.cs",
            "b/Sub.cs imports a/Page.cs",
            "b/Sub.cs inherits a/Page.cs",
        ],
    );
}

#[test]
fn ruby_follows_requires_constants_and_mixins() {
    check(
        "//- lib/shop.rb\nrequire 'json'\nrequire 'shop/cart'\nrequire_relative 'shop/ext'
//- lib/shop/json.rb\n//- lib/shop/ext.rb\nclass String\ndef shout; end\nend
//- lib/shop/taxed.rb\nmodule Shop\nmodule Taxed\ndef tax; end\nend\nend
//- lib/shop/item.rb\nclass Shop::Item\ndef price; end\nend\n//- lib/web/item.rb\nclass Web::Item\nend
//- lib/shop/cart.rb\nmodule Shop\nclass Cart\ninclude Taxed\ndef total\ntax\nItem.new\nString.new\nend\nend\nend
//- lib/shop/hidden.rb\nclass Shop::Hidden < Shop::Cart\ndef f(tax)\ntax\ntax.price\nend\nend",
        &[
            "lib/shop.rb imports lib/shop/cart.rb",
            "lib/shop.rb imports lib/shop/ext.rb",
            "lib/shop/cart.rb imports lib/shop/taxed.rb",
            "lib/shop/cart.rb inherits lib/shop/taxed.rb",
            "lib/shop/cart.rb calls lib/shop/taxed.rb",
            "lib/shop/cart.rb imports lib/shop/item.rb",
            "lib/shop/cart.rb calls lib/shop/item.rb",
            "lib/shop/hidden.rb imports lib/shop/cart.rb",
            "lib/shop/hidden.rb inherits lib/shop/cart.rb",
        ],
    );
}

#[test]
fn php_follows_namespaces_typed_properties_and_requires() {
    check(
        r"//- Cart.php
<?php namespace Shop\Web; use Shop\{Store as Db};
class Cart extends Page { function __construct(private Db $db) {} function f() { $this->db->save(); help(); new Log; } }
//- Page.php
<?php namespace Shop\Web; class Page {}
//- Store.php
<?php namespace Shop; class Store { use \Shop\Saves; } class Unused {}
//- Saves.php
<?php namespace Shop; trait Saves { function save() {} }
//- Log.php
<?php class Log {}
//- inc/help.php
<?php require_once __DIR__ . '/../Log.php'; function help() {}",
        &[
            "Cart.php imports Store.php",
            "Cart.php imports Page.php",
            "Cart.php inherits Page.php",
            "Cart.php calls Saves.php",
            "Cart.php imports inc/help.php",
            "Cart.php calls inc/help.php",
            "Store.php imports Saves.php",
            "Store.php inherits Saves.php",
            "inc/help.php imports Log.php",
        ],
    );
}

#[test]
fn each_languages_frames_name_their_file_and_function() {
    let graph = graph(
        "//- src/a.c\nint run(void) {}\n//- src/A.cs\nclass A { void Run() {} }
//- src/a.rb\nclass A\ndef run?; end\nend\n//- src/A.php\n<?php function run() {}",
    );
    let directory = mentions::Directory::of(&graph);
    for (frame, path, functions) in [
        ("#0  0x01 in run (a=1) at src/a.c:12", "src/a.c", 1),
        ("#1 0x01 in ns::run(int) /build/src/a.c:12:3", "src/a.c", 1),
        (
            r"   at Shop.A.Run(String b) in C:\work\src\A.cs:line 12",
            "src/A.cs",
            1,
        ),
        ("/gems/src/a.rb:12:in 'Shop::A#run?'", "src/a.rb", 1),
        ("/gems/src/a.rb:12:in `block in run?'", "src/a.rb", 1),
        ("#0 /www/src/A.php(12): other()", "src/A.php", 0),
        ("Warning: bad in /www/src/A.php on line 12", "src/A.php", 0),
    ] {
        let mention = &directory.mentions(&graph, frame)[0];
        assert_eq!(mention.kind, mentions::MentionKind::Frame(0), "{frame}");
        assert_eq!(mention.files, [graph.id(path).unwrap()], "{frame}");
        assert_eq!(mention.symbols.len(), functions, "{frame}");
    }
}

#[test]
fn a_symbol_is_found_as_its_language_writes_it() {
    let cpp = Grammar::Cpp.facts("namespace shop { struct Cart { ~Cart() {} int operator()() {} int operator<(int) {} void add() {} }; }");
    let ruby = Grammar::Ruby.facts("class Shop::Cart\ndef empty?; end\ndef <=>(a); end\nend");
    for (facts, written, meant) in [
        (
            &cpp,
            "shop::Cart<T>::add(int, long) const",
            Some("Cart.add"),
        ),
        (&cpp, r"\shop\Cart->add()", Some("Cart.add")),
        (&cpp, "Cart::~Cart", Some("Cart.~Cart")),
        (&cpp, "Cart::operator()", Some("Cart.operator()")),
        (&cpp, "Cart::operator <(int)", Some("Cart.operator<")),
        (&cpp, "web::Cart::add", None),
        (&cpp, "add", None),
        (&ruby, "Cart#empty?", Some("Shop.Cart.empty?")),
        (&ruby, "Shop::Cart#<=>", Some("Shop.Cart.<=>")),
        (&ruby, "Cart", Some("Shop.Cart")),
    ] {
        let found = spelling::symbol_meant(facts, written).map(|at| &*facts.definitions[at].name);
        assert_eq!(found, meant, "{written}");
    }
}

#[test]
fn scattered_tokens_never_panic_or_leave_the_file() {
    let pieces = r#"{ } ( ) < > ; : :: , = * @ $ $$ " """ R" ' ` \ /* */ // ${ é 0 a Ab API class struct enum template
        decltype constructor by fun context suspend namespace module def end operator <?php #if #else #endif #define"#;
    let mut pieces: Vec<&str> = pieces.split_whitespace().collect();
    pieces.extend([" ", "\n", "\r\n", "\0"]);
    let piece = (
        prop::sample::select(pieces),
        prop::sample::select(vec!["", " ", " ", "\n"]),
    );
    let texts = prop::collection::vec(piece.prop_map(|(piece, gap)| [piece, gap].concat()), 0..30);
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let checked = runner.run(&texts, |pieces| {
        let text = pieces.concat();
        let names = ["a.c", "a.cc", "a.cs", "a.rb", "a.php", "a.kt"];
        let fixture = names.map(|name| format!("//- {name}\n{text}")).concat();
        for file in graph(&fixture).files {
            for definition in file.facts.definitions {
                prop_assert!(definition.last_line as usize <= text.split('\n').count());
            }
        }
        Ok(())
    });
    checked.unwrap();
}
