# SPDX-License-Identifier: GPL-2.0-only
# "make rpm" defines hawser_version.
%global debug_package %{nil}
%global source_dir /usr/src/hawser-%{version}

Name:           hawser
Version:        %{hawser_version}
Release:        1%{?dist}
Summary:        Drop-in RDMA connection stack
License:        GPL-2.0-only
Source0:        hawser-%{version}.tar.gz
BuildRequires:  gcc, make, libmnl-devel

%description
Hawser replaces the kernel's RDMA connection managers, RDS and RPC-over-RDMA.

%package dkms
Summary:        Drop-in RDMA connection stack (DKMS source)
BuildArch:      noarch
Requires:       dkms >= 3.0, bpftool, diffutils, findutils, gawk, gcc, kmod, make, util-linux, xz
Requires(post): dkms
Requires(preun): dkms
Recommends:     hawser-tools, kernel-devel

%description dkms
Hawser replaces the kernel's RDMA connection managers, RDS and RPC-over-RDMA,
and adds a kernel DAT provider. It recovers from a lost packet in
milliseconds, and records why a connection failed.

No RPM distribution's kernel has been tested, so each keeps its stock modules
unless /etc/hawser/allow-untested exists.

%package tools
Summary:        Show RDMA connections and why they failed

%description tools
cmstat reads the flight recorder of Hawser's kernel modules. It lists
listeners and connections, explains recent failures, and tests the way to a
peer step by step. cmpath gives NFS and RDS several paths to a peer.

%prep
%setup -q

%build
make cmstat CFLAGS='%{optflags}' LDFLAGS='%{?build_ldflags}'

%install
make cmstat_install dkms_install headers_install DESTDIR=%{buildroot} prefix=/usr
install -D scripts/kernel-hook %{buildroot}/usr/lib/kernel/install.d/41-hawser.install

# After the old version has gone, and any new kernel has come.
%posttrans dkms
[ -e /var/lib/dkms/hawser/%{version}/source ] || dkms add hawser/%{version}
%{source_dir}/scripts/dkms-hook

%preun dkms
%{source_dir}/scripts/dkms-hook --remove

%files dkms
%license COPYING
%{source_dir}
%dir /etc/hawser
/usr/include/hawser
/usr/share/hawser
/usr/lib/kernel/install.d/41-hawser.install

%files tools
%license COPYING
%doc Documentation
/usr/bin/cm*
/usr/share/man/man8/cm*.8*
/usr/share/bash-completion/completions/cm*
/usr/lib/systemd/system/hawser-paths.service
/usr/lib/systemd/system/remote-fs.target.wants/hawser-paths.service
/usr/share/cmstat
