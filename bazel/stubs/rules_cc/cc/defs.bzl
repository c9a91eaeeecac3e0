"""Offline stand-in for rules_cc: in Bazel 7 these rules are still native."""

def cc_library(name, **kwargs):
    native.cc_library(name = name, **kwargs)  # buildifier: disable=native-cc-library

def cc_binary(name, **kwargs):
    native.cc_binary(name = name, **kwargs)  # buildifier: disable=native-cc-binary

def cc_test(name, **kwargs):
    native.cc_test(name = name, **kwargs)  # buildifier: disable=native-cc-test
