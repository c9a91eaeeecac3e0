load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "names",
    srcs = ["names.cc"],
    copts = ["-O0"],
    deps = [
        "//profiles",
        "//verifier/check",
        "//verifier/statements",
    ],
)

sh_test(
    name = "test",
    srcs = ["names_test"],
    args = [
        "$(location :names)",
        "$(location //:docs/names.md)",
    ],
    data = [
        ":names",
        "//:docs/names.md",
    ],
)
