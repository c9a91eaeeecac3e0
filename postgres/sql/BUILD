load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "sql",
    also_for = ["clients"],
    deps = [
        "//base",
        "@conda//:pg_query",
    ],
)
