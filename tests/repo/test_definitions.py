"""Each language's query finds what a file defines, and leaves out parameters and local variables."""

import pytest

from dreamcheck.repo.syntax import SourceFile

SAMPLES = {
    "a.py": (
        "class Cart(Base):\n  CAP = 1\n  def add(self, a,  # first\n b=2):\n    self.total = 1\n    step = 2\n",
        "class Cart:Base; field Cart.CAP; method Cart.add(self, a, b=2); field Cart.total",
    ),
    "a.js": (
        "class Cart extends Base { total = 1; add(a) { const step = 1 } }\nconst pay = (a, ...b) => 1",
        "class Cart:Base; field Cart.total; method Cart.add(a); function pay(a, ...b)",
    ),
    "a.tsx": (
        "enum Suit { A, B = 2 }\ninterface Priced extends Base { price(a?: number): void; net: number }",
        "enum Suit; variant Suit.A; variant Suit.B; type Priced:Base; prototype Priced.price(a?: number)"
        "; field Priced.net",
    ),
    "a.go": (
        "package a\ntype Cart struct { Base; Total int }\nfunc (c *Cart[T]) Add(a, b int) { var step = 1 }\n",
        "type Cart:Base; field Cart.Total; method Cart.Add(a, b int)",
    ),
    "a.rs": (
        "enum Suit { A, B(u8) }\nimpl<T> Show for Cart<T> { fn add(&self) {} }\nmod shop { fn pay() {} }",
        "enum Suit; variant Suit.A; variant Suit.B; extension Cart:Show; method Cart.add(&self); module shop"
        "; function shop.pay()",
    ),
    "a.rb": (
        "class Cart < Base\n  include Logs\n  attr_reader :total\n  def empty?(a = 1)\n    step = 1\n  end\nend\n",
        "class Cart:Base:Logs; field Cart.total; method Cart.empty?(a = 1)",
    ),
    "A.java": (
        "class Cart extends Base { int total; void add(int a) { int step = 1; } }\nenum Suit { A }",
        "class Cart:Base; field Cart.total; method Cart.add(int a); enum Suit; variant Suit.A",
    ),
    "A.cs": (
        "class Cart : Base { int Total { get; } void Add(int a = 1) { var step = 1; } }\nrecord Line(int Price);",
        "class Cart:Base; field Cart.Total; method Cart.Add(int a = 1); type Line; field Line.Price",
    ),
    "a.c": (
        "#define CAP 1\ntypedef enum { A } Suit;\nint pay(void);\nchar *name(int a) { int step = 1; }",
        "variable CAP; variant Suit.A; enum Suit; prototype pay(void); function name(int a)",
    ),
    "a.cpp": (
        "class Cart : public Base { int total; void add(int a); };\nvoid Cart::add(int a) {}",
        "class Cart:Base; field Cart.total; prototype Cart.add(int a); method Cart.add(int a)",
    ),
    "a.swift": (
        "enum Suit { case a, b }\nextension Cart {\n  func add(_ a: Int, b: Int = 1) { let step = 1 }\n}\n",
        "enum Suit; variant Suit.a; variant Suit.b; extension Cart; method Cart.add(_ a: Int, b: Int = 1)",
    ),
    "a.sh": ("CAP=1\npay() { :; }\n", "variable CAP; function pay"),
    "a.php": (
        "<?php\nclass Cart extends Base { use Logs; public $total; function add($a) { $step = 1; } }",
        "class Cart:Base:Logs; field Cart.total; method Cart.add($a)",
    ),
    "a.kt": (
        "class Cart(val id: Int, other: Int) : Base() {\n  fun add(a: Int) { val step = 1 }\n}\nfun Cart.pay() = 1\n",
        "class Cart:Base; field Cart.id; method Cart.add(a: Int); method Cart.pay()",
    ),
    "a.dart": (
        "class Cart extends Base { final int total; Cart.empty(); void add(int a) { var step = 1; } }",
        "class Cart:Base; field Cart.total; prototype Cart.empty; method Cart.add(int a)",
    ),
    "a.ex": (
        'defmodule Shop.Cart do\n  @doc "x"\n  @callback pay(a) :: :ok\n  def add!(a, b) when a > 1, do: b\nend\n',
        "module Shop.Cart; prototype Cart.pay(a); function Cart.add!(a, b)",
    ),
    "Cart.m": (
        "classdef Cart < handle\n  methods\n    function [a, b] = add(obj)\n    end\n    % function old(obj)\n",
        "type Cart; method Cart.add",
    ),
    "a.lua": ("local function pay(a)\nend\nfunction Cart:add(a)\nend\n", "function pay; method Cart.add"),
    "a.sql": ("CREATE TABLE IF NOT EXISTS carts (id int);\n", "type carts"),
}


def describe(item):
    name = ".".join(filter(None, (item.owner, item.name)))
    parameters = "" if item.parameters is None else f"({', '.join(item.parameters)})"
    return ":".join((f"{item.kind} {name}{parameters}", *item.bases))


@pytest.mark.parametrize("path", SAMPLES)
def test_a_file_lists_its_definitions(path):
    source, expected = SAMPLES[path]
    outline = SourceFile(path, source.encode()).outline
    assert "; ".join(map(describe, outline)) == expected


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "\ndef pay():\n    a()\n    b()\ndef ship(): ...\n"),
        ("a.dart", "\nvoid pay() {\n  a();\n}\nvoid ship() {}\n"),
        ("a.lua", "\nfunction pay()\n  a()\nend\nfunction ship() end\n"),
    ],
)
def test_a_definition_spans_its_body(path, source):
    assert [(item.line, item.end_line) for item in SourceFile(path, source.encode()).outline] == [(2, 4), (5, 5)]
