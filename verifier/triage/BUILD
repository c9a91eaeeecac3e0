load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "triage",
    test_deps = ["//profiles"],
    deps = [
        "//verifier/probe",
        "//verifier/repro",
        "//verifier/shrink",
    ],
)
