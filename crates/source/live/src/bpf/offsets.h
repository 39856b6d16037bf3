/*
 * The kernel's fields that the programs read. The loader finds each comment's path in the
 * kernel's BTF: `|` separates alternatives, and a final `?` allows the field to be missing,
 * which gives ABSENT. CO-RE would search all the kernel's types for each structure.
 */
#pragma once

#define ABSENT 0xffffffff

struct offsets {
	__u32 regs_number; /* pt_regs.orig_ax | pt_regs.syscallno */
	__u32 regs_arg0; /* pt_regs.di | pt_regs.orig_x0 */
	__u32 regs_arg1; /* pt_regs.si | pt_regs.regs+8 */
	__u32 regs_arg2; /* pt_regs.dx | pt_regs.regs+16 */
	__u32 regs_arg3; /* pt_regs.r10 | pt_regs.regs+24 */
	__u32 regs_arg4; /* pt_regs.r8 | pt_regs.regs+32 */
	__u32 regs_arg5; /* pt_regs.r9 | pt_regs.regs+40 */
	__u32 regs_compat_arg0; /* pt_regs.bx ? */
	__u32 regs_compat_arg1; /* pt_regs.cx ? */
	__u32 regs_compat_arg2; /* pt_regs.dx ? */
	__u32 regs_compat_arg3; /* pt_regs.si ? */
	__u32 regs_compat_arg4; /* pt_regs.di ? */
	__u32 regs_compat_arg5; /* pt_regs.bp ? */
	__u32 regs_ip; /* pt_regs.ip | pt_regs.pc */
	__u32 regs_sp; /* pt_regs.sp */
	__u32 regs_segment; /* pt_regs.cs ? */
	__u32 regs_state; /* pt_regs.pstate ? */
	__u32 regs_size; /* pt_regs */
	__u32 task_exec_id; /* task_struct.self_exec_id */
	__u32 task_parent_exec_id; /* task_struct.parent_exec_id */
	__u32 mm_end_code; /* mm_struct.end_code */
	__u32 area_file; /* vm_area_struct.vm_file */
	__u32 area_start; /* vm_area_struct.vm_start */
	__u32 area_end; /* vm_area_struct.vm_end */
	__u32 area_page_offset; /* vm_area_struct.vm_pgoff */
	__u32 area_own_pages; /* vm_area_struct.anon_vma */
	__u32 area_flags; /* vm_area_struct.vm_flags */
	__u32 task_abi_status; /* task_struct.thread_info.status ? */
	__u32 task_run_state; /* task_struct.__state */
	__u32 task_flags; /* task_struct.flags */
	__u32 task_comm; /* task_struct.comm */
	__u32 task_start_time; /* task_struct.start_time */
	__u32 task_ptraced; /* task_struct.ptrace */
	__u32 task_parent; /* task_struct.parent */
	__u32 task_leader; /* task_struct.group_leader */
	__u32 task_pid; /* task_struct.thread_pid */
	__u32 task_files; /* task_struct.files */
	__u32 task_fs; /* task_struct.fs */
	__u32 task_mm; /* task_struct.mm */
	__u32 task_cred; /* task_struct.real_cred */
	__u32 task_cgroups; /* task_struct.cgroups ? */
	__u32 task_signal; /* task_struct.signal */
	__u32 task_pending; /* task_struct.pending.signal */
	__u32 task_exit_state; /* task_struct.exit_state */
	__u32 task_voluntary_switches; /* task_struct.nvcsw */
	__u32 task_forced_switches; /* task_struct.nivcsw */
	__u32 task_seccomp_mode; /* task_struct.seccomp.mode ? */
	__u32 task_exit_code; /* task_struct.exit_code */
	__u32 task_blocked; /* task_struct.blocked */
	__u32 task_handlers; /* task_struct.sighand */
	__u32 task_job_control; /* task_struct.jobctl */
	__u32 task_thread_node; /* task_struct.thread_node */
	__u32 task_real_parent; /* task_struct.real_parent */
	__u32 task_process_id; /* task_struct.tgid */
	__u32 task_group_link; /* task_struct.pid_links+32 */
	__u32 pid_group_members; /* pid.tasks+16 */
	__u32 handlers_actions; /* sighand_struct.action */
	__u32 action_size; /* k_sigaction */
	__u32 signal_threads; /* signal_struct.thread_head */
	__u32 signal_thread_count; /* signal_struct.nr_threads */
	__u32 signal_group; /* signal_struct.pids+16 */
	__u32 signal_session; /* signal_struct.pids+24 */
	__u32 signal_pending; /* signal_struct.shared_pending.signal */
	__u32 signal_flags; /* signal_struct.flags */
	__u32 signal_exit_code; /* signal_struct.group_exit_code */
	__u32 signal_exec_task; /* signal_struct.group_exec_task | signal_struct.group_exit_task */
	__u32 signal_core_state; /* signal_struct.core_state */
	__u32 pid_level; /* pid.level */
	__u32 pid_numbers; /* pid.numbers */
	__u32 upid_size; /* upid */
	__u32 upid_number; /* upid.nr */
	__u32 upid_namespace; /* upid.ns */
	__u32 pid_namespace_inode; /* pid_namespace.ns.inum */
	__u32 cred_uid; /* cred.uid */
	__u32 cred_namespace; /* cred.user_ns */
	__u32 uid_map_count; /* user_namespace.uid_map.nr_extents */
	__u32 uid_map_ranges; /* user_namespace.uid_map.extent */
	__u32 uid_map_more; /* user_namespace.uid_map.forward */
	__u32 uid_range_size; /* uid_gid_extent */
	__u32 uid_range_first; /* uid_gid_extent.first */
	__u32 uid_range_in_kernel; /* uid_gid_extent.lower_first */
	__u32 uid_range_count; /* uid_gid_extent.count */
	__u32 css_set_cgroup; /* css_set.dfl_cgrp ? */
	__u32 cgroup_parent; /* cgroup.self.parent ? */
	__u32 cgroup_node; /* cgroup.kn ? */
	__u32 kernfs_id; /* kernfs_node.id */
	__u32 kernfs_name; /* kernfs_node.name */
	__u32 mm_arg_start; /* mm_struct.arg_start */
	__u32 mm_arg_end; /* mm_struct.arg_end */
	__u32 binprm_filename; /* linux_binprm.filename */
	__u32 binprm_interpreter; /* linux_binprm.interp */
	__u32 files_table; /* files_struct.fdt */
	__u32 table_size; /* fdtable.max_fds */
	__u32 table_files; /* fdtable.fd */
	__u32 fs_root; /* fs_struct.root */
	__u32 fs_cwd; /* fs_struct.pwd */
	__u32 file_path; /* file.f_path */
	__u32 file_private; /* file.private_data */
	__u32 eventfd_count; /* eventfd_ctx.count ? */
	__u32 eventfd_flags; /* eventfd_ctx.flags ? */
	__u32 eventfd_id; /* eventfd_ctx.id ? */
	__u32 terminal_of_file; /* tty_file_private.tty ? */
	__u32 terminal_index; /* tty_struct.index ? */
	__u32 path_mount; /* path.mnt */
	__u32 path_dentry; /* path.dentry */
	__u32 mount_public; /* mount.mnt */
	__u32 mount_parent; /* mount.mnt_parent */
	__u32 mount_point; /* mount.mnt_mountpoint */
	__u32 vfsmount_root; /* vfsmount.mnt_root */
	__u32 dentry_parent; /* dentry.d_parent */
	__u32 dentry_name; /* dentry.d_name.name */
	__u32 dentry_hash_and_length; /* dentry.d_name.hash_len */
	__u32 dentry_hashed; /* dentry.d_hash.pprev */
	__u32 dentry_inode; /* dentry.d_inode */
	__u32 dentry_operations; /* dentry.d_op */
	__u32 operations_make_name; /* dentry_operations.d_dname */
	__u32 inode_mode; /* inode.i_mode */
	__u32 inode_number; /* inode.i_ino */
	__u32 inode_generation; /* inode.i_generation */
	__u32 inode_modified; /* inode.i_mtime_sec | inode.__i_mtime | inode.i_mtime */
	__u32 inode_device; /* inode.i_rdev */
	__u32 inode_superblock; /* inode.i_sb */
	__u32 inode_private; /* inode.i_private */
	__u32 superblock_magic; /* super_block.s_magic */
	__u32 namespace_operations; /* ns_common.ops */
	__u32 namespace_kind; /* proc_ns_operations.name */
	__u32 socket_sock; /* socket.sk */
	__u32 socket_inode; /* socket_alloc.vfs_inode */
	__u32 sock_family; /* sock.__sk_common.skc_family */
	__u32 sock_operations; /* sock.__sk_common.skc_prot */
	__u32 sock_local_v4; /* sock.__sk_common.skc_rcv_saddr */
	__u32 sock_remote_v4; /* sock.__sk_common.skc_daddr */
	__u32 sock_local_v6; /* sock.__sk_common.skc_v6_rcv_saddr ? */
	__u32 sock_remote_v6; /* sock.__sk_common.skc_v6_daddr ? */
	__u32 sock_local_port; /* inet_sock.inet_sport */
	__u32 sock_remote_port; /* sock.__sk_common.skc_dport */
	__u32 sock_protocol; /* sock.sk_protocol */
	__u32 sock_socket; /* sock.sk_socket */
	__u32 protocol_name; /* proto.name */
	__u32 unix_peer; /* unix_sock.peer ? */
	__u32 unix_address; /* unix_sock.addr ? */
	__u32 unix_address_length; /* unix_address.len ? */
	__u32 unix_address_name; /* unix_address.name ? */
	__u32 netlink_port; /* netlink_sock.portid ? */
	__u32 program_stats; /* bpf_prog.stats */
	__u32 stats_misses; /* bpf_prog_stats.misses */
	__u32 array_per_cpu_values; /* bpf_array.pptrs */
	__u32 io_request_ring; /* io_kiocb.ctx ? */
	__u32 io_request_opcode; /* io_kiocb.opcode ? */
	__u32 io_request_user_data; /* io_kiocb.cqe.user_data ? */
	__u32 io_request_result; /* io_kiocb.cqe.res ? */
	__u32 io_request_result_flags; /* io_kiocb.cqe.flags ? */
	__u32 io_request_flags; /* io_kiocb.flags ? */
	__u32 io_request_batch; /* io_kiocb.comp_list ? */
	__u32 io_ring_batch; /* io_ring_ctx.submit_state.compl_reqs.first ? */
	__u32 io_ring_holder; /* io_ring_ctx.uring_lock.owner | io_ring_ctx.uring_lock.rtmutex.owner ? */
	__u32 io_completed_tail; /* io_ring_ctx.cached_cq_tail ? */
	__u32 io_completed_next; /* io_ring_ctx.cqe_cached ? */
	__u32 io_ring_flags; /* io_ring_ctx.flags ? */
	__u32 io_ring_chain; /* io_ring_ctx.submit_state.link.head ? */
	__u32 io_queue_size; /* io_ring_ctx.sq_entries ? */
	__u32 io_queue_head; /* io_ring_ctx.cached_sq_head ? */
	__u32 io_queue_order; /* io_ring_ctx.sq_array ? */
	__u32 io_queue_entries; /* io_ring_ctx.sq_sqes ? */
};
