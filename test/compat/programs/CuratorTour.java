import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedBarrier;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.framework.recipes.nodes.GroupMember;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;

/** Uses Curator's recipes from one client for each argument. Answers each line of input with one of output. */
public class CuratorTour {
  static final List<CuratorFramework> clients = new ArrayList<>();
  static final List<LeaderLatch> latches = new ArrayList<>();
  static final List<GroupMember> members = new ArrayList<>();
  static final List<CuratorCache> caches = new ArrayList<>();
  static final List<Future<?>> work = new ArrayList<>();
  static final List<AtomicInteger> turns = new ArrayList<>();
  static final ExecutorService threads = Executors.newCachedThreadPool();
  static final AtomicInteger overlaps = new AtomicInteger();
  static final AtomicInteger suspended = new AtomicInteger();
  static final AtomicInteger lost = new AtomicInteger();
  static volatile boolean stopping;
  static InterProcessMutex shared;

  public static void main(String[] addresses) throws Exception {
    for (String address : addresses) {
      CuratorFramework client = CuratorFrameworkFactory.newClient(address, 40_000, 40_000, new RetryForever(50));
      client.getConnectionStateListenable().addListener((ignored, state) -> {
        if (state == ConnectionState.SUSPENDED) suspended.incrementAndGet();
        if (state == ConnectionState.LOST) lost.incrementAndGet();
      });
      client.start();
      clients.add(client);
    }
    shared = new InterProcessMutex(clients.get(0), "/locks/shared");
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) System.out.println("answer " + perform(line));
    System.exit(0);
  }

  static Object perform(String command) throws Exception {
    switch (command) {
      case "start": start(); return true;
      case "progress": progress(); return true;
      case "finish": return finish();
      case "try": return shared.acquire(500, TimeUnit.MILLISECONDS);
      case "acquire": shared.acquire(); return true;
      case "release": shared.release(); return true;
      default: throw new IllegalArgumentException(command);
    }
  }

  static void start() throws Exception {
    new DistributedBarrier(clients.get(0), "/barrier").setBarrier();
    AtomicBoolean[] inside = {new AtomicBoolean(), new AtomicBoolean(), new AtomicBoolean()};
    for (CuratorFramework client : clients) {
      String id = "client" + latches.size();
      LeaderLatch latch = new LeaderLatch(client, "/latch", id);
      GroupMember member = new GroupMember(client, "/group", id);
      CuratorCache cache = CuratorCache.build(client, "/cached");
      latch.start();
      member.start();
      cache.start();
      latches.add(latch);
      members.add(member);
      caches.add(cache);
      contend(new InterProcessMutex(client, "/mutex"), inside[0]);
      contend(new InterProcessSemaphoreMutex(client, "/semaphore"), inside[1]);
      contend(new InterProcessReadWriteLock(client, "/read-write").writeLock(), inside[2]);
      work.add(threads.submit(() -> new DistributedBarrier(client, "/barrier").waitOnBarrier(1, TimeUnit.HOURS)));
    }
  }

  static void contend(InterProcessLock lock, AtomicBoolean inside) {
    AtomicInteger taken = new AtomicInteger();
    turns.add(taken);
    work.add(threads.submit(() -> {
      while (!stopping) {
        lock.acquire();
        if (inside.getAndSet(true)) overlaps.incrementAndGet();
        Thread.sleep(2);
        inside.set(false);
        lock.release();
        taken.incrementAndGet();
      }
      return null;
    }));
  }

  /** Returns once every contender has had several more turns. */
  static void progress() throws Exception {
    for (AtomicInteger taken : turns) taken.set(0);
    until(() -> {
      for (Future<?> each : work) if (each.isDone()) throw new IllegalStateException("ended early: " + each.get());
      return turns.stream().allMatch(taken -> taken.get() >= 5);
    });
  }

  static String finish() throws Exception {
    stopping = true;
    CuratorFramework first = clients.get(0);
    new DistributedBarrier(first, "/barrier").removeBarrier();
    for (Future<?> each : work) each.get();
    first.create().creatingParentsIfNeeded().forPath("/cached/deep/value");
    until(() -> caches.stream().allMatch(cache -> cache.get("/cached/deep/value").isPresent()));
    until(() -> members.stream().allMatch(member -> member.getCurrentMembers().size() == clients.size()));
    long count = 0;
    for (CuratorFramework client : clients) {
      count = new DistributedAtomicLong(client, "/count", new RetryForever(10)).increment().postValue();
    }
    List<Long> leaders = new ArrayList<>();
    while (!latches.isEmpty()) {
      until(() -> latches.stream().anyMatch(LeaderLatch::hasLeadership));
      leaders.add(latches.stream().filter(LeaderLatch::hasLeadership).count());
      LeaderLatch leader = latches.stream().filter(LeaderLatch::hasLeadership).findAny().get();
      latches.remove(leader);
      leader.close();
    }
    return String.format("{\"overlaps\":%s,\"suspended\":%s,\"lost\":%s,\"count\":%d,\"leaders\":%s}",
        overlaps, suspended, lost, count, leaders);
  }

  static void until(Callable<Boolean> condition) throws Exception {
    while (!condition.call()) Thread.sleep(10);
  }
}
