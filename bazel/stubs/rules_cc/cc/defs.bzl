"""Offline stand-in for rules_cc: in Bazel 7 these rules are still native."""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")

def cc_library(**kwargs):
    cc_library(**kwargs)

def cc_binary(**kwargs):
    cc_binary(**kwargs)

def cc_test(**kwargs):
    cc_test(**kwargs)
