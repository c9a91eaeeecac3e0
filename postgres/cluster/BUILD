load("@rules_cc//cc:defs.bzl", "cc_test")
load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "cluster",
    apart = ["default_build_test.cc"],
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/build",
        "//postgres/client",
        "//postgres/scripts",
        "//proto:finding",
        "//proto:gcov",
        "@conda//:re2",
    ],
)

cc_test(
    name = "default_build_test",
    size = "enormous",
    srcs = ["default_build_test.cc"],
    deps = [
        "//postgres/testing",
        "@conda//:gtest_main",
    ],
)
