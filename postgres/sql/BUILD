load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "sql",
    also_for = ["clients"],
    test_deps = ["//base/testing"],
    deps = [
        "//base",
        "@conda//:pg_query",
    ],
)
