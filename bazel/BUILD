load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(["embed"])

config_setting(
    name = "tsan",
    define_values = {"sanitizer": "thread"},
)

# What a program that links gRPC needs under --config=tsan.
cc_library(
    name = "tsan_support",
    additional_linker_inputs = ["private_templates.lds"],
    linkopts = select({
        ":tsan": ["-Wl,--version-script=$(location private_templates.lds)"],
        "//conditions:default": [],
    }),
    visibility = ["//server:__pkg__"],
)
