load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "postgres",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "testing.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["test*.h"],
    ),
    visibility = ["//:engine_users"],
    deps = [
        "//base",
        "//patches:embedded",
        "//proto:target",
        "//verifier:reporter",
        "@conda//:absl",
        "@conda//:archive",
        "@conda//:libpq",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":postgres",
        "//proto:finding",
        "//verifier:reporter",
        "@conda//:absl",
    ],
)

cc_library(
    name = "test_support",
    testonly = True,
    hdrs = ["test_support.h"],
    visibility = ["//verifier/script:__pkg__"],
    deps = [
        ":postgres",
        ":testing",
        "//base",
        "@conda//:gtest_main",
    ],
)

cc_test(
    name = "cluster_test",
    size = "medium",
    srcs = ["cluster_test.cc"],
    deps = [":test_support"],
)

cc_test(
    name = "build_test",
    size = "medium",
    srcs = [
        "build_test.cc",
        "patch_test.cc",
        "source_test.cc",
    ],
    deps = [":test_support"],
)

cc_test(
    name = "default_build_test",
    size = "enormous",
    srcs = ["default_build_test.cc"],
    tags = ["postgres-build"],
    deps = [":test_support"],
)
